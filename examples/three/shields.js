// Draws ripples, colour, Strength and wear on exported shields, from the data in the file.
import * as THREE from "three";

const RINGS = 6; // On one shield at once.
const LIFE = 0.5; // Seconds.
const REACH = 0.55; // In the shield's own units: a shield is 1 wide, and a field has radius 1.
const WORN = new THREE.Color(1, 0.12, 0.03);

const RING_SHADER = `
  float heat = 0.0;
  for (int n = 0; n < ${RINGS}; n++) {
    float life = rings[n].w;
    float ahead = length((ownPlace - rings[n].xyz) * aspect) - ${REACH} * (1.0 - pow(1.0 - life, 1.6));
    heat = max(heat, (1.0 - smoothstep(0.0, 0.045, abs(ahead))) * (1.0 - life * life));
  }
  diffuseColor = mix(diffuseColor, vec4(0.0, 0.0, 0.0, 1.0), heat);
  totalEmissiveRadiance = mix(totalEmissiveRadiance, vec3(1.0, 0.25, 0.02), heat);
`;

function addRings(mesh) {
  const rings = Array.from({ length: RINGS }, () => new THREE.Vector4());
  const aspect = new THREE.Vector3(1, 1, 1);
  mesh.material = mesh.material.clone();
  mesh.material.color.setScalar(0);
  mesh.material.onBeforeCompile = (shader) => {
    Object.assign(shader.uniforms, { rings: { value: rings }, aspect: { value: aspect } });
    shader.vertexShader = `varying vec3 ownPlace;\n${shader.vertexShader}`.replace(
      "#include <begin_vertex>",
      "$&\nownPlace = position;",
    );
    const inputs = `varying vec3 ownPlace;\nuniform vec4 rings[${RINGS}];\nuniform vec3 aspect;\n`;
    shader.fragmentShader = (inputs + shader.fragmentShader).replace(
      "#include <emissivemap_fragment>",
      `$&\n${RING_SHADER}`,
    );
  };
  return { rings, aspect };
}

export class ShieldEffects {
  constructor(root, data, clipName) {
    if (data?.version !== 1) throw new Error("This needs version 1 of Shield Cast's data");
    const clip = data.clips.find(({ name }) => name === clipName);
    this.times = clip.times;
    // These ripples take the place of the file's own rings.
    root.traverse((node) => (node.visible &&= !node.material?.name?.startsWith("Ring ")));
    this.shields = clip.shields
      .map((shield) => ({
        ...shield,
        impacts: clip.impacts.filter(({ node }) => node === shield.node),
        node: root.getObjectByName(shield.node),
      }))
      .filter(({ node }) => node.isMesh)
      .map((shield) => ({ ...shield, ...addRings(shield.node) }));
  }

  // Any time will do, in any order. Returns how many ripples show.
  update(time) {
    const frame = Math.max(this.times.findLastIndex((start) => start <= time), 0);
    let count = 0;
    for (const { node, impacts, colour, strength, charge, rings, aspect } of this.shields) {
      node.material.emissive.fromArray(colour[frame]).lerp(WORN, (1 - charge[frame]) ** 2);
      node.material.opacity = strength[frame];
      node.getWorldScale(aspect).divideScalar(aspect.x);
      const recent = impacts.filter((hit) => hit.time <= time && time < hit.time + LIFE).slice(-RINGS);
      rings.forEach((ring, n) =>
        n < recent.length ? ring.set(...recent[n].place, (time - recent[n].time) / LIFE) : ring.setW(1),
      );
      count += recent.length;
    }
    return count;
  }
}
