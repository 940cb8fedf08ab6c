// Loading onnxruntime-web from the CDN. The browser accepts only the bytes that have these hashes.

import { Refusal, withPatience } from "../../web/page/asking.js";

async function download(runtime, { name, integrity }, signal) {
  const response = await fetch(runtime.folder + name, { integrity, signal });
  return response.arrayBuffer();
}

export const hostOf = (runtime) => new URL(runtime.folder).host;

export async function loadRuntime(runtime) {
  let script, wasm;
  try {
    [script, wasm] = await withPatience((signal) => Promise.all([runtime.script, runtime.wasm].map((file) => download(runtime, file, signal))), "", 2);
  } catch {
    throw new Refusal(`the agent needs onnxruntime-web, which can't be loaded from ${hostOf(runtime)}. Check your connection, and try again`);
  }
  // An import can't be given a hash, so it gets the bytes that were checked.
  const ort = await import(URL.createObjectURL(new Blob([script], { type: "text/javascript" })));
  ort.env.wasm.wasmBinary = wasm;
  ort.env.wasm.numThreads = 1; // more would need headers that a disk or a static host does not send
  return ort;
}
