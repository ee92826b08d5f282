# Runs inside Godot's editor, once that has imported the files. It plays each, and notes where the
# data beside it puts each hit, and how far that is from the triangles of the hit's node.
tool
extends Node

const FILES = ["res://plain", "res://skinned"]


func _ready():
	for file in FILES:
		while not File.new().file_exists(file + ".glb.import"):
			yield(get_tree().create_timer(0.2), "timeout")
	for file in FILES:
		var answer = File.new()
		answer.open(file + ".seen.json", File.WRITE)
		answer.store_string(to_json(play(file)))
		answer.close()
	# Asked to quit while it still counts as importing, the editor can hang.
	OS.kill(OS.get_process_id())


func play(file):
	var data = File.new()
	data.open(file + ".glb.hits.json", File.READ)
	var clip = parse_json(data.get_as_text()).clips[0]
	var root = load(file + ".glb").instance()
	add_child(root)
	var player = root.get_node("AnimationPlayer")
	player.play(clip.name)
	var seen = []
	for hit in clip.impacts:
		player.seek(hit.time, true)
		seen.append(place_of(root, hit))
	root.free()
	return seen


func place_of(root, hit):
	var place = Vector3(hit.place[0], hit.place[1], hit.place[2])
	var node = root.find_node(hit.node)
	if not node:
		var skeleton = root.find_node("Skeleton")
		var bone = skeleton.get_bone_global_pose(skeleton.find_bone(hit.node))
		return {"point": listed(skeleton.global_transform * bone * place)}
	var gap = INF
	var corners = node.mesh.get_faces()
	var way = Vector3(hit.normal[0], hit.normal[1], hit.normal[2])
	for n in range(0, corners.size(), 3):
		var met = Geometry.ray_intersects_triangle(place + way, -way, corners[n], corners[n + 1], corners[n + 2])
		if met != null:
			gap = min(gap, node.global_transform.basis.xform(met - place).length())
	return {"point": listed(node.global_transform * place), "gap": min(gap, 1)}


func listed(point):
	return [point.x, -point.z, point.y]
