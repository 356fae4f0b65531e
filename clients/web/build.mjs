// Bundles src/ into dist/, or into the directory given. The same sources give the same bytes.
import { rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const directory = process.argv[2] ?? "dist";
const [page, worker] = ["src/main.tsx", "src/connection/worker.ts"];

// Apart, since each chunk that the two shared would be one more request before the first frame.
async function bundle(entry) {
  const { metafile } = await build({
    entryPoints: [entry],
    outdir: `${directory}/assets`,
    entryNames: "[name]-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    target: ["chrome114", "firefox114", "safari16.4"],
    minify: true,
    metafile: true,
    logLevel: "warning",
  });
  return metafile.outputs;
}

rmSync(`${directory}/assets`, { recursive: true, force: true });
const outputs = { ...(await bundle(page)), ...(await bundle(worker)) };

const address = (path) => `/assets/${basename(path)}`;
const outputOf = (entry) => Object.keys(outputs).find((path) => outputs[path].entryPoint === entry);
const { cssBundle, imports } = outputs[outputOf(page)];
const preloads = imports.filter(({ kind }) => kind === "import-statement").map(({ path }) => path);

const head = [
  '<meta charset="utf-8">',
  '<meta name="viewport" content="width=device-width, initial-scale=1">',
  '<meta name="color-scheme" content="light dark">',
  `<meta name="worker" content="${address(outputOf(worker))}">`,
  "<title>Driga</title>",
  '<link rel="icon" href="data:,">',
  ...(cssBundle ? [`<link rel="stylesheet" href="${address(cssBundle)}">`] : []),
  ...preloads.map((path) => `<link rel="modulepreload" href="${address(path)}">`),
  `<script type="module" src="${address(outputOf(page))}"></script>`,
];
const body = '<noscript>Driga needs JavaScript.</noscript><div id="app"></div>';
writeFileSync(
  `${directory}/index.html`,
  `<!doctype html>\n<html lang="en">\n<head>\n${head.join("\n")}\n</head>\n<body>${body}</body>\n</html>\n`,
);
