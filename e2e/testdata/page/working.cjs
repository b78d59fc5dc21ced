// Scenes in which work is started, found and watched.
const assert = require("node:assert/strict");

exports.startAPrompt = async ({ page, button, see, toast, picture }) => {
  await page.goto("/");
  await picture("empty");
  // The prompt is typed before the scripts have run.
  const held = new Promise((hold) => page.route("**/drafts.js", hold, { times: 1 }));
  await page.keyboard.press("n");
  const script = await held;
  await page.waitForFunction(() => document.querySelector("#start button"), null, { polling: 20 });
  await page.evaluate(() => (document.querySelector('[name="prompt"]').value = "Count the zebras"));
  await script.continue();
  await page.locator("html.ready").waitFor();
  await page.getByLabel(/^Agent/).selectOption("worker");
  await page.getByLabel("Model", { exact: true }).fill("acme/other");
  await page.getByLabel("Check that").fill("true");
  await page.getByLabel("Budget").fill("lots");
  await button("Start").click();
  await toast("not an amount of dollars");
  await page.getByLabel("Budget").fill("$2");
  await picture("start");

  // The first send arrives, but its answer does not.
  await page.route("/start", async (route) => {
    await route.fetch();
    await route.fulfill({ status: 400, body: "Lost." });
  }, { times: 1 });
  await button("Start").click();
  await toast("Lost.");
  await page.reload();
  await button("Start").click();
  await see("h1", "Count the zebras");
  await page.goto("/start");
  assert.equal(await page.getByLabel("Prompt", { exact: true }).inputValue(), "");
};

exports.startAWorkflowElsewhere = async ({ page, button, see, picture }) => {
  await page.goto("/start");
  await page.getByLabel("Prompt", { exact: true }).fill("For later");
  await page.locator('[name="project"]').selectOption({ index: 1 });
  await page.locator('[name="workflow"]').selectOption("greet");
  await page.getByLabel("Arguments").fill("who=world");
  await page.goto("/start");
  await page.locator("#workflow-greet:checked").waitFor({ state: "attached" });
  await picture("start-workflow");
  await button("Start").click();
  await see("main", "hello world");
  await page.goto("/start");
  assert.equal(await page.locator('[name="prompt"]').inputValue(), "For later");
};

exports.findATask = async ({ page, button, see, picture }) => {
  const titles = () => page.locator("a.row .title").allTextContents();
  const press = (target) => Promise.all([page.waitForEvent("load"), target.click()]);
  await page.goto("/tasks");
  await page.keyboard.press("/");
  await page.keyboard.type("ZEBRAS out");
  await page.reload();
  assert.equal(await page.getByLabel("Words").inputValue(), "ZEBRAS out");
  await page.getByLabel("Words").fill("ZEBRAS");
  await press(button("Find"));
  assert.deepEqual(await titles(), ["Count the zebras"]);
  await see(".row .date", /^\w+ \d+ \d\d:\d\d$/);
  await picture("found");
  await page.getByLabel("To", { exact: true }).fill("2001-01-01");
  await press(button("Find"));
  assert.deepEqual(await titles(), []);
  await page.goto("/tasks");
  await page.locator('[name="project"]').selectOption({ label: "other" });
  await press(button("Find"));
  assert.equal((await titles()).length, 2);
};

exports.compareTries = async ({ page, see, picture }) => {
  await page.goto("/tasks/contest");
  assert.equal(await page.locator("#tries article").count(), 3);
  await see("#tries article:has-text('winner')", /1 file \+1 −0\s*Gate\s*passed/);
  await picture("tries");
};

exports.readFailures = async ({ page, button, see, picture }) => {
  await page.goto("/");
  const card = page.locator("article", { hasText: "halfway" });
  await see("article", "exit");
  assert.equal(await card.locator(".primary").count(), 0, "work that failed is not offered for landing first");
  await picture("inbox-failed");
  await page.goto("/tasks/wordy");
  const end = page.locator("#error").getByText(/29\s30/);
  assert.equal(await end.last().isVisible(), false, "a long error is folded");
  await picture("long-error");
  await page.locator("#error summary").click();
  await end.last().waitFor();

  await page.goto("/tasks/watch");
  await see(".heading .status", "failing");
  await see("#firings li", "failed");
  await see("#command", "echo down; exit 3");
  await picture("monitor");
  await page.goto("/tasks/plan");
  await button("Rerun what failed").waitFor();
  await page.goto("/tasks/after");
  await see(".advice", "rerun what failed");
  assert.equal(await button("Retry").count(), 0);
  await picture("skipped");
};

exports.followATranscript = async ({ page, see, cue }) => {
  const atEnd = () =>
    page.evaluate(() => scrollY > 0 && scrollY + innerHeight >= document.documentElement.scrollHeight - 2);
  await page.goto("/tasks/talker/transcript");
  assert.ok(await atEnd(), "it opens at its end");
  await page.locator(".tool summary").last().click();
  const unfolded = page.locator("#" + (await page.locator(".tool[open]").getAttribute("id")));
  await page.reload();
  assert.ok(await unfolded.evaluate((call) => call.open));
  await page.evaluate(() => scrollTo(0, document.documentElement.scrollHeight));
  await cue("go on");
  await see(".prose", "All read.");
  assert.ok(await atEnd(), "it follows");
  assert.ok(await unfolded.evaluate((call) => call.open), "what was unfolded stays, however much comes after it");
  await page.getByRole("link", { name: "Earlier steps" }).click();
  await page.getByRole("link", { name: "Later steps" }).click();
  await see(".prose", "All read.");
};
