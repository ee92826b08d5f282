// Plays ?file=fight.glb in a loop, or holds it at ?time=1.5 seconds.
// With ?draw=off it draws nothing of its own, and shows the file as any viewer would.
import * as THREE from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";
import { ShieldEffects } from "./shields.js";

const options = new URLSearchParams(location.search);
const status = document.querySelector("#status");
const file = options.get("file") ?? "fight.glb";
const gltf = await new GLTFLoader().loadAsync(file).catch((error) => {
  status.textContent = `Cannot load ${file}: export your fight beside this page`;
  throw error;
});

const [clip] = gltf.animations;
const mixer = new THREE.AnimationMixer(gltf.scene);
mixer.clipAction(clip).play();
const data = gltf.userData.shield_cast;
const effects = options.get("draw") === "off" ? null : new ShieldEffects(gltf.scene, data, clip.name);

const scene = new THREE.Scene();
const sun = new THREE.DirectionalLight(0xffffff, 2);
sun.position.set(2, 4, 3);
scene.background = new THREE.Color(0x10131c);
scene.add(gltf.scene, sun, new THREE.HemisphereLight(0xaabbff, 0x202028, 1.2));

// Shots fly far, so the view is fitted to the character and its shields alone.
mixer.setTime(0);
gltf.scene.updateMatrixWorld(true);
const bounds = new THREE.Box3();
gltf.scene.traverse((node) => node.isSkinnedMesh && bounds.expandByObject(node));
data.clips[0].shields.forEach(({ node }) => bounds.expandByObject(gltf.scene.getObjectByName(node)));
const { center, radius } = bounds.getBoundingSphere(new THREE.Sphere());
const camera = new THREE.PerspectiveCamera(40, 1, radius / 50, radius * 50);
camera.position.set(0.9, 0.5, 2.2).multiplyScalar(radius).add(center);

const renderer = new THREE.WebGLRenderer({ antialias: true });
document.body.append(renderer.domElement);
const controls = new OrbitControls(camera, renderer.domElement);
controls.target.copy(center);
controls.update();

function resize() {
  renderer.setSize(innerWidth, innerHeight);
  camera.aspect = innerWidth / innerHeight;
  camera.updateProjectionMatrix();
}

function show(time) {
  mixer.setTime(time);
  const ripples = effects?.update(time) ?? 0;
  renderer.render(scene, camera);
  status.textContent = `${time.toFixed(2)} s, ripples: ${ripples}`;
}

addEventListener("resize", resize);
resize();
const held = options.get("time");
renderer.setAnimationLoop((now) => show(held ? Number(held) : (now / 1000) % clip.duration));
