// A phone-sized browser with a touch screen, which reaches Driga through Caddy.
import { execFileSync, spawnSync } from "node:child_process";
import { createHash, X509Certificate } from "node:crypto";
import { test as base, expect } from ".";
import type { Home } from "./home";
import { freePort, relay } from "./wire";

const NAMES = ["driga.test", "other.test"];

/** A key and its certificate, in one text. */
function selfSigned(): string {
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "-"];
  const names = ["-subj", "/CN=Driga test", "-addext", `subjectAltName=${NAMES.map((name) => `DNS:${name}`)}`];
  return execFileSync("openssl", ["req", "-x509", ...key, ...names], { encoding: "utf8", stdio: "pipe" });
}

async function startProxy(home: Home, certificate: string) {
  const [securePort, plainPort, port] = [await freePort(), await freePort(), await freePort()];
  const pem = home.write("caddy/driga.pem", certificate);
  const forward = `bind 127.0.0.1\nreverse_proxy 127.0.0.1:${port}`;
  const caddyfile = [
    "{\nadmin off\nauto_https off\nservers {\nprotocols h1 h2\n}\n}",
    `${NAMES.map((name) => `https://${name}:${securePort}`).join(", ")} {\ntls ${pem} ${pem}\n${forward}\n}`,
    `http://driga.test:${plainPort} {\n${forward}\n}`,
  ];
  const caddy = home.start("caddy", ["run", "--config", home.write("caddy/Caddyfile", caddyfile.join("\n"))]);
  await expect.poll(() => caddy.stderr).toContain("serving initial configuration");

  const network = await relay(home, securePort);
  const [origin = "", otherOrigin = ""] = NAMES.map((name) => `https://${name}:${new URL(network.origin).port}`);
  const allow = (...origins: string[]) => {
    const web = `[web]\norigins = ${JSON.stringify(origins)}\nproxy_port = ${port}`;
    home.write(".config/driga/config.toml", `notify_command = 'cat >> ~/pushed/alerts'\n${web}`);
  };
  home.write("pushed/alerts", "");
  allow(origin);
  /** What `notify_command` has been given. */
  const alerts = (): { kind: string; id: string; url: string }[] =>
    (home.read("pushed").match(/.+\n/g) ?? []).map((line) => JSON.parse(line));
  const alert = async (kind: string) => {
    await expect.poll(() => alerts().map((it) => it.kind)).toContain(kind);
    return alerts().find((it) => it.kind === kind) ?? { id: "", url: "" };
  };
  return { origin, otherOrigin, plainPort, port, allow, alert, loseConnections: network.loseConnections };
}

export const test = base.extend<{ caddy: Awaited<ReturnType<typeof startProxy>> }, { certificate: string }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
  certificate: [({}, use) => use(selfSigned()), { scope: "worker" }],
  launchOptions: [
    ({ launchOptions, certificate }, use) => {
      const key = new X509Certificate(certificate).publicKey.export({ type: "spki", format: "der" });
      const trust = `--ignore-certificate-errors-spki-list=${createHash("sha256").update(key).digest("base64")}`;
      return use({ ...launchOptions, args: [trust, "--host-resolver-rules=MAP *.test 127.0.0.1"] });
    },
    { scope: "worker" },
  ],
  caddy: async ({ home, certificate }, use) => {
    base.skip(spawnSync("caddy", ["version"]).status !== 0, "it needs Caddy");
    await use(await startProxy(home, certificate));
  },
});

export const PHONE = {
  viewport: { width: 390, height: 720 },
  deviceScaleFactor: 2,
  isMobile: true,
  hasTouch: true,
  userAgent: "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile Safari/537.36",
};
