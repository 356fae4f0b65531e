import { button, expect, open, test } from "./support";
import { expectAccessible } from "./support/axe";
import { Claude } from "./support/claude";
import { DRIGA } from "./support/home";

test("a wait that cannot be answered points to `driga setup`, once", async ({ home, page }) => {
  const claude = new Claude(home, "Fix the parser");
  await open(page, await home.start(DRIGA, ["web"]).firstLine());
  const hint = page.getByRole("complementary", { name: "Set-up" });
  await expect(page.getByRole("contentinfo")).toContainText("For history, run driga setup, then driga web");
  await expect(page.getByRole("main")).toContainText("Fix the parser");
  await expect(hint).toBeHidden();

  claude.status("waiting", "permission prompt");
  await expect(hint).toContainText("To answer Claude's next prompts here, run driga setup in a terminal.");
  await expectAccessible(page);
  await button(hint, "Dismiss").click();
  await expect(hint).toBeHidden();

  await page.reload();
  await expect(page.getByRole("main")).toContainText("waiting");
  await expect(hint).toBeHidden();
});
