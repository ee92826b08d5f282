"""What artists do between commands, for seeded random sequences. None of it may change a fight."""

import bpy
from oracles import close
from scenes import change, go_to, select
from shield_cast import api
from shield_cast.scene.common.metadata import Role, find_objects, get_role


def describe_decisions():
    """The lists of shots, and the impacts."""
    volleys = find_objects(Role.VOLLEY)
    shots = {v.name: [(s.name, s.frame, s.target) for s in api.shots_of(v)] for v in volleys}
    hits = api.impacts()
    words = [(hit.name, hit.target, hit.kind, hit.broke) for hit in hits]
    return (shots, words), [(hit.frame, *hit.location) for hit in hits]


class Habits:
    """Each habit is a method. `undo` shows again what was hidden, and deletes what was added."""

    def __init__(self, chance, rig, prop):
        self.chance, self.rig, self.prop = chance, rig, prop
        self.hidden = []
        self.added = []

    def do_some(self, count):
        """The fight must be up to date. After each habit, an Update must give that very fight."""
        habits = [
            self.hide,
            self.duplicate,
            self.key,
            self.apply_transforms,
            self.swap_action,
            self.change_mode,
        ]
        for habit in self.chance.sample(habits, count):
            before = describe_decisions()
            habit()
            api.update_fight()
            after = describe_decisions()
            assert after[0] == before[0], habit.__name__
            close(after[1], before[1], 1e-3)
            assert not api.is_out_of_date(), habit.__name__

    def undo(self):
        self.show_all()
        for block in self.added:
            data = getattr(block, "data", None)
            bpy.data.batch_remove([block])
            if data and not data.users:
                bpy.data.batch_remove([data])
        self.added.clear()

    def show_all(self):
        for obj in bpy.context.scene.objects:
            if obj.session_uid in self.hidden:
                change(obj, hide_viewport=False).hide_set(False)
        self.hidden.clear()

    def hide(self):
        objects = [obj for obj in bpy.context.scene.objects if obj.visible_get()]
        for obj in self.chance.sample(sorted(objects, key=lambda obj: obj.name), len(objects) // 2):
            self.hidden.append(obj.session_uid)
            if self.chance.random() < 0.5:
                obj.hide_set(True)
            else:
                obj.hide_viewport = True
        assert not api.is_out_of_date()

    def duplicate(self):
        """One of our guns or lamps, which is then put far away."""
        objects = bpy.context.scene.objects
        ours = [obj for obj in objects if get_role(obj) == Role.GUN or obj.type == "LIGHT"]
        for obj in self._pick(ours):
            select(obj)
            bpy.ops.object.duplicate()
            copy = change(bpy.context.object, name="Mine", delta_location=(0, 0, 500))
            assert copy != obj
            self.added.append(copy)
            for holder in (copy, copy.data):
                action = holder and holder.animation_data and holder.animation_data.action
                if action and action.users == 1:
                    self.added.append(action)

    def key(self):
        """I in the viewport, on some frame, which keys custom properties too."""
        for volley in self._pick(find_objects(Role.VOLLEY)):
            select(volley), go_to(self.chance.randrange(1, 30))
            area = bpy.context.screen.areas[0]
            area.type = "VIEW_3D"
            with bpy.context.temp_override(area=area):
                bpy.ops.anim.keyframe_insert()

    def apply_transforms(self):
        self._pick([self.prop]), select(self.prop)
        if self.chance.random() < 0.5:
            bpy.ops.object.transform_apply()
        else:
            bpy.ops.object.origin_set(type="ORIGIN_GEOMETRY")

    def swap_action(self):
        for volley in self._pick(find_objects(Role.VOLLEY)):
            animation = volley.animation_data_create()
            old, animation.action = animation.action, None
            if self.chance.random() < 0.5:
                animation.action = bpy.data.actions.new("Other")
            if old and not old.users:
                bpy.data.actions.remove(old)

    def change_mode(self):
        """Into Edit Mode and out again. A rig is left in Pose Mode."""
        (obj,) = self._pick([self.rig, self.prop, *find_objects(Role.VOLLEY)])
        select(obj)
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.ops.object.mode_set(mode="POSE" if obj.pose else "OBJECT")

    def _pick(self, objects):
        """One of them, shown so that it can be selected, or none."""
        if not objects:
            return []
        obj = self.chance.choice(sorted(objects, key=lambda obj: obj.name))
        change(obj, hide_viewport=False).hide_set(False)
        return [obj]
