// Plays an exported file in three.js. Reads a request from stdin, and prints what it saw as JSON.
import { readFileSync } from "node:fs";
import validator from "gltf-validator";
import * as THREE from "three";
import { FBXLoader } from "three/addons/loaders/FBXLoader.js";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const { path, names, times, characterName } = JSON.parse(readFileSync(0, "utf8"));
const bytes = new Uint8Array(readFileSync(path));
const isFbx = path.endsWith(".fbx");

// Node has no images, so the loaders get blank textures.
globalThis.window = globalThis.self = globalThis;
THREE.TextureLoader.prototype.load = () => new THREE.Texture();
const blankTextures = () => ({ name: "blank", loadTexture: async () => new THREE.Texture() });
console.warn = () => {};

let root, clips, hits;
let errors = [];
if (isFbx) {
  root = new FBXLoader().parse(bytes.buffer, "");
  clips = root.animations;
  hits = JSON.parse(readFileSync(`${path}.hits.json`, "utf8"));
  root.scale.setScalar(root.userData.unitScaleFactor / 100);
} else {
  const report = await validator.validateBytes(bytes);
  errors = report.issues.messages.filter((message) => message.severity === 0);
  ({ scene: root, animations: clips, userData: { shield_cast: hits } } = await new GLTFLoader().register(blankTextures).parseAsync(bytes.buffer, ""));
}

const find = (name) => root.getObjectByName(THREE.PropertyBinding.sanitizeNodeName(name));

const character = find(characterName);

function middleOf(name) {
  const node = find(name);
  const point = new THREE.Vector3();
  if (node.isSkinnedMesh) {
    // The middle of a shield is the vertex at its origin.
    const positions = node.geometry.attributes.position;
    const lengths = Array.from({ length: positions.count }, (_, i) => point.fromBufferAttribute(positions, i).length());
    node.getVertexPosition(lengths.indexOf(Math.min(...lengths)), point);
  }
  const { x, y, z } = node.localToWorld(point);
  return [x, -z, y];
}

const seen = {};
for (const clip of clips) {
  const mixer = new THREE.AnimationMixer(root);
  mixer.clipAction(clip).play();
  seen[clip.name] = (times[clip.name] ?? []).map((time) => {
    mixer.setTime(time);
    root.updateMatrixWorld(true);
    return names.map(middleOf);
  });
  mixer.stopAllAction();
}

// For each impact: where the data puts it, its normal, and how far it is from its node's triangles.
function placeOf({ time, node: name, place, normal }, mixer) {
  mixer.setTime(time);
  root.updateMatrixWorld(true);
  const node = name === null ? new THREE.Object3D() : root.getObjectByName(name);
  const point = node.localToWorld(new THREE.Vector3(...place));
  const way = new THREE.Vector3(...normal).applyNormalMatrix(new THREE.Matrix3().getNormalMatrix(node.matrixWorld));
  let gap = null;
  if (node.isMesh) {
    const { index, attributes } = node.geometry;
    const corner = (n) => node.localToWorld(node.getVertexPosition(index ? index.getX(n) : n, new THREE.Vector3()));
    gap = Infinity;
    for (let n = 0; n < (index ?? attributes.position).count; n += 3) {
      const triangle = new THREE.Triangle(corner(n), corner(n + 1), corner(n + 2));
      const distance = triangle.closestPointToPoint(point, new THREE.Vector3()).distanceTo(point);
      if (distance < gap) gap = distance;
    }
  }
  return { point: [point.x, -point.z, point.y], normal: [way.x, -way.z, way.y], gap };
}

const mixer = new THREE.AnimationMixer(root);
mixer.clipAction(clips[0]).play();
const places = hits.clips[0].impacts.map((impact) => placeOf(impact, mixer));
let bones = 0;
root.traverse((node) => (bones += node.isBone && !(node.parent.isBone && node.parent.name === node.name) ? 1 : 0));
// A skinned mesh goes where its bones go, wherever its own node is.
const carrierOf = (node) => (node.isSkinnedMesh ? node.skeleton.bones[0] : node);
const isUnder = (name) => character.getObjectById(carrierOf(find(name)).id) !== undefined;
console.log(JSON.stringify({ errors, seen, hits, places, bones, under: names.every(isUnder) }));
