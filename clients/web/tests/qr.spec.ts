import { join } from "node:path";
import jsQR from "jsqr";
import { expect, test } from "./support";
import { DRIGA, type Home } from "./support/home";
import { freePort } from "./support/wire";

const [BLACK, WHITE] = [0, 255];
const PIXELS = 4;
const ORIGIN = "https://my-macbook-pro.tail1a2b3c.ts.net";

/** Reads a QR code off a screen that tmux has captured, in a terminal with this background. */
function scan(screen: string, background: number): string | undefined {
  const plain = { ink: WHITE - background, paper: background };
  let { ink, paper } = plain;
  const halves = screen.split("\n").flatMap((line) => {
    const [top, bottom]: [number[], number[]] = [[], []];
    // biome-ignore lint/suspicious/noControlCharactersInRegex: these are the terminal's escapes
    for (const [cell, code] of line.matchAll(/\x1b\[([\d;]*)m|./gu)) {
      const color = code?.endsWith(";231") ? WHITE : BLACK;
      if (code === undefined) {
        top.push("█▀".includes(cell) ? ink : paper);
        bottom.push("█▄".includes(cell) ? ink : paper);
      } else if (code.startsWith("38;")) ink = color;
      else if (code.startsWith("48;")) paper = color;
      else if (code === "39") ink = plain.ink;
      else if (code === "49") paper = plain.paper;
      else ({ ink, paper } = plain);
    }
    return [top, bottom];
  });
  const [width, height] = [80 * PIXELS, halves.length * PIXELS];
  const image = Uint8ClampedArray.from({ length: width * height * 4 }, (_, index) => {
    const [x, y] = [(index >> 2) % width, (index >> 2) / width];
    return halves[Math.floor(y / PIXELS)]?.[Math.floor(x / PIXELS)] ?? background;
  });
  return jsQR(image, width, height, { inversionAttempts: "dontInvert" })?.data;
}

/** What is left on a screen of 80 by 24 after `driga web --qr`. */
async function screenAfterCommand(home: Home, variables: string): Promise<string> {
  const tmux = (...words: string[]) => home.run("tmux", ["-uS", join(home.path, "tmux"), "-f", "/dev/null", ...words]);
  const started = await tmux("new-session", "-dP", "-x", "80", "-y", "24", `${variables} '${DRIGA}' web --qr; cat`);
  home.atEnd(() => tmux("kill-server"));
  const capture = async () => (await tmux("capture-pane", "-peN", "-t", started.stdout.trim())).stdout;
  await expect.poll(capture).toMatch(/code instead: [\w-]{19}/);
  return capture();
}

test("the QR code holds the link, fits 80 by 24, and scans on dark and light terminals", async ({ home }) => {
  home.write(".config/driga/config.toml", `[web]\norigins = ["${ORIGIN}"]\nproxy_port = ${await freePort()}`);
  await home.collect();
  const cases = { "": [BLACK, WHITE], "NO_COLOR=1": [BLACK] };
  for (const [variables, backgrounds] of Object.entries(cases)) {
    const screen = await screenAfterCommand(home, variables);
    const code = screen.match(/code instead: ([\w-]{19})/)?.[1];
    for (const background of backgrounds) expect(scan(screen, background), screen).toBe(`${ORIGIN}/#login=${code}`);
  }

  const narrow = await home.run(DRIGA, ["web", "--qr"], { COLUMNS: "36" });
  expect(narrow.stdout).toMatch(/^https:\S+\n$/);
  expect(narrow.stderr).toContain("needs a terminal");
});

test("a link for a phone says what it lacks", async ({ home }) => {
  const refusal = async (...words: string[]) => {
    const { status, stdout, stderr } = await home.run(DRIGA, ["web", "--qr", ...words]);
    expect([status, stdout]).toEqual([1, ""]);
    return stderr;
  };
  const configure = (origin: string) => home.write(".config/driga/config.toml", `[web]\norigins = ["${origin}"]`);
  expect(await refusal()).toContain("put its address in `web.origins`");
  configure(ORIGIN);
  expect(await refusal()).toContain("needs a running collector");
  expect(await refusal("--origin", "https://other.test")).toContain(`not in \`web.origins\`, which has ${ORIGIN}`);

  home.write(".config/driga/config.toml", "");
  await home.collect();
  const mistakes = { "http://a.test": "plain HTTP", "https://a.test/driga": "a path", "https://*.test": "a wildcard" };
  for (const [origin, cause] of Object.entries(mistakes)) {
    configure(origin);
    await expect.poll(refusal).toMatch(new RegExp(`line 2: \`web.origins\\[0\\]\`: .*${cause}`));
  }
});
