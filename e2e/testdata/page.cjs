// Drives `errand ui` in Chromium, on the morning that page_test.go sets up.
// Usage: node page.cjs CHROMIUM LINK [FOLDER]. With a folder, it saves a picture of every view there.
const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

const [executablePath, link, folder] = process.argv.slice(2);
const origin = new URL(link).origin;
const views = {
  overview: "/", tasks: "/tasks", usage: "/usage", summary: "/tasks/flaky-login", transcript: "/tasks/flaky-login/transcript",
  diff: "/tasks/flaky-login/diff", question: "/tasks/billing", failure: "/tasks/nightly",
  tree: "/tasks/release", graph: "/tasks/release/graph", timeline: "/tasks/release/timeline", team: "/tasks/export/team",
};
const desk = { width: 1180, height: 900 };
const phone = { width: 375, height: 760 };

async function visitViews(page) {
  for (const [name, path] of Object.entries(views)) {
    if (!folder && !["overview", "usage", "graph", "team"].includes(name)) continue; // The others' markup is tested without a browser.
    assert.ok((await page.goto(origin + path)).ok(), path);
    for (const [size, viewport] of Object.entries({ phone, desk })) {
      await page.setViewportSize(viewport);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${path} is wider than a ${size}`);
      for (const colorScheme of folder ? ["dark", "light"] : []) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: `${folder}/${name}-${size}-${colorScheme}.png`, fullPage: true });
      }
    }
  }
}

async function steer(page) {
  await page.goto(origin);
  // A draft and the focus outlive the update that another task's change brings.
  await page.keyboard.press("a");
  await page.keyboard.type("Accept both");
  await page.getByRole("button", { name: "Approve" }).evaluate((button) => button.click());
  await page.locator("#recent").getByText("Upgrade the database driver").waitFor();
  if (folder) {
    await page.locator("#toast").waitFor({ state: "hidden" });
    await page.screenshot({ path: `${folder}/readme.png`, fullPage: true });
  }
  await page.keyboard.type(" <b>names</b>");
  await page.keyboard.press("Control+Enter");
  await page.locator("#recent").getByText("Migrate billing").waitFor();

  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await page.waitForURL(/tasks/);
  await page.keyboard.press("3");
  await page.locator(".added", { hasText: "clock.Now().Before(s.expires)" }).waitFor();
  await page.getByRole("button", { name: "Land" }).click();
  await page.getByRole("button", { name: "Undo landing" }).waitFor();

  await page.goto(origin + "/tasks/billing/transcript");
  const result = page.locator("pre", { hasText: "Accept both <b>names</b>" });
  assert.equal(await result.isVisible(), false, "a tool call starts folded");
  await page.locator("summary", { hasText: "ask_parent" }).click();
  await page.getByLabel("Message").fill("Thank you");
  await page.getByRole("button", { name: "Send" }).click();
  await page.getByText("turn 2").waitFor();
  assert.equal(await result.isVisible(), true, "an unfolded call stays so");

  const background = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    return page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  };
  assert.notEqual(await background("dark"), await background("light"));
}

(async () => {
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    const page = await browser.newPage({ viewport: desk, deviceScaleFactor: folder ? 1.5 : 1 });
    page.setDefaultTimeout(60_000);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(origin) || faults.push("fetched " + request.url()));
    await page.goto(link);
    assert.equal(page.url(), origin + "/", "the token leaves the address bar");
    await visitViews(page);
    await steer(page);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
})();
