// Runs the book's own checker in Pyodide, off the page's thread. The page ends it to stop a claim.
const folder = new URL("checker/", import.meta.url);
// The share of the start that the downloads stand for; importing the packages is the rest.
const DOWNLOADS = 0.6;
const files = new Map();

function report() {
  const total = (key) => [...files.values()].reduce((sum, file) => sum + file[key], 0);
  const share = Math.min(1, total("done") / (total("size") || Infinity));
  postMessage({ progress: DOWNLOADS * share, doing: "Downloading Python and the solver" });
}

// Pyodide's own downloads pass through here too, so that they count towards the progress.
const plainFetch = fetch;
self.fetch = async (url, options) => {
  const response = await plainFetch(url, options);
  if (!response.ok) {
    postMessage({ unavailable: `${url}: ${response.status}` });
    return response;
  }
  const file = { done: 0, size: Number(response.headers.get("Content-Length")) };
  files.set(url, file);
  const count = new TransformStream({
    transform(chunk, stream) {
      file.done += chunk.length;
      report();
      stream.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(count), response);
};

async function start() {
  const { loadPyodide } = await import(new URL("pyodide.mjs", folder));
  const download = async (name) =>
    new Uint8Array(await (await fetch(new URL(name, folder))).arrayBuffer());
  const [python, library, algebra, native] = await Promise.all([
    loadPyodide({ indexURL: folder.href, env: { PYTHONHASHSEED: "0" } }),
    ...["library.zip", "algebra.zip", "native.zip"].map(download),
  ]);
  postMessage({ progress: 0.65, doing: "Starting the solver" });
  python.FS.writeFile("/algebra.zip", algebra);
  for (const archive of [library, native]) {
    python.unpackArchive(archive, "zip", { extractDir: "/packages" });
  }
  python.runPython("import sys; sys.path += ['/packages', '/algebra.zip']; import numpy, z3");
  postMessage({ progress: 0.8, doing: "Starting SymPy" });
  python.runPython("import fastrates.proof.worker");
  return python.pyimport("answers").answer;
}

start().then(
  (answer) => {
    self.onmessage = ({ data }) =>
      postMessage({ verdict: JSON.parse(answer(JSON.stringify(data.source), data.seconds)) });
    postMessage({ ready: true });
  },
  (error) => postMessage({ unavailable: String(error) }),
);
