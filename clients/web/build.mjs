// Bundles src/ into dist/, or into the directory given. The same sources give the same bytes.
import { createHash } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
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

/** Copies an icon under a name that changes with it, since assets are cached for good. */
function icon(size) {
  const bytes = readFileSync(`icons/${size}.png`);
  const src = `/assets/icon-${size}-${createHash("sha256").update(bytes).digest("hex").slice(0, 8)}.png`;
  writeFileSync(directory + src, bytes);
  return { src, sizes: `${size}x${size}`, type: "image/png" };
}

// There is no service worker, so an installed page stores nothing of the sessions and is never shown out of date.
const [small, large] = [icon(192), icon(512)];
const manifest = {
  id: "/",
  name: "Driga",
  description: "Shows which of your coding agents needs you",
  start_url: "/",
  display: "standalone",
  background_color: "#23262d",
  icons: [small, large, { ...large, purpose: "maskable" }],
};
writeFileSync(`${directory}/manifest.webmanifest`, `${JSON.stringify(manifest, null, 2)}\n`);

const head = [
  '<meta charset="utf-8">',
  '<meta name="viewport" content="width=device-width, initial-scale=1, interactive-widget=resizes-content">',
  '<meta name="color-scheme" content="light dark">',
  '<meta name="theme-color" content="#ffffff" media="(prefers-color-scheme: light)">',
  '<meta name="theme-color" content="#16181d" media="(prefers-color-scheme: dark)">',
  `<meta name="worker" content="${address(outputOf(worker))}">`,
  "<title>Driga</title>",
  '<link rel="icon" href="data:,">',
  `<link rel="apple-touch-icon" href="${small.src}">`,
  '<link rel="manifest" href="/manifest.webmanifest">',
  ...(cssBundle ? [`<link rel="stylesheet" href="${address(cssBundle)}">`] : []),
  ...preloads.map((path) => `<link rel="modulepreload" href="${address(path)}">`),
  `<script type="module" src="${address(outputOf(page))}"></script>`,
];
const body = '<noscript>Driga needs JavaScript.</noscript><div id="app"></div>';
writeFileSync(
  `${directory}/index.html`,
  `<!doctype html>\n<html lang="en">\n<head>\n${head.join("\n")}\n</head>\n<body>${body}</body>\n</html>\n`,
);
