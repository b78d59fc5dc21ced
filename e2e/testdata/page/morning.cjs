// Scenes on the morning that TestSmokePage sets up.
const assert = require("node:assert/strict");

const views = {
  overview: "/", tasks: "/tasks", usage: "/usage", question: "/tasks/billing", failure: "/tasks/nightly",
  summary: "/tasks/flaky-login", transcript: "/tasks/flaky-login/transcript", diff: "/tasks/flaky-login/diff",
  tree: "/tasks/release", graph: "/tasks/release/graph", timeline: "/tasks/release/timeline",
  team: "/tasks/export/team",
};

exports.visitViews = async ({ page, link, folder, picture }) => {
  await page.goto(link);
  assert.equal(new URL(page.url()).search, "", "the token leaves the address bar");
  for (const [name, path] of Object.entries(views)) {
    if (!folder && !["overview", "usage", "graph"].includes(name)) continue; // Other scenes come to the others.
    assert.ok((await page.goto(path)).ok(), path);
    await picture(name);
  }
  const background = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    return page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  };
  assert.notEqual(await background("dark"), await background("light"));
};

exports.clearTheInbox = async ({ page, folder, button, see }) => {
  await page.goto("/");
  await see("article", /denied in \d+[smh], at /);
  // A draft and the focus outlive the update that another task's change brings.
  await page.locator("article", { hasText: "Migrate billing" }).getByRole("link").focus();
  await page.keyboard.press("a");
  await page.keyboard.type("Accept both");
  await page.waitForFunction(() => !document.querySelector("[aria-disabled]"));
  await button("Approve").evaluate((approve) => approve.click());
  await see("#recent", "Upgrade the database driver");
  if (folder) {
    await page.locator("#toast").waitFor({ state: "hidden" });
    await page.screenshot({ path: `${folder}/readme.png`, fullPage: true });
  }
  await page.keyboard.type(" <b>names</b>");
  await page.keyboard.press("Control+Enter");
  await see("#recent", "Migrate billing");

  // The focus has gone on to the next card.
  await page.keyboard.press("Enter");
  await page.waitForURL(/tasks/);
  await page.keyboard.press("3");
  await see(".added", "clock.Now().Before(s.expires)");
  await button("Land").click();
  await button("Undo landing").waitFor();

  await page.goto("/tasks/billing/transcript");
  const result = page.locator("pre", { hasText: "Accept both <b>names</b>" });
  assert.equal(await result.isVisible(), false, "a tool call starts folded");
  await page.locator("summary", { hasText: "ask_parent" }).click();
  await page.getByLabel("Message").fill("Thank you");
  await button("Send").click();
  await page.getByText("turn 2").waitFor();
  assert.equal(await result.isVisible(), true, "an unfolded call stays so");
};
