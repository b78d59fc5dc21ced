// Scenes in which edits are judged, corrected and landed.
const assert = require("node:assert/strict");

const file = (page, path) => page.locator(`[data-path="${path}"]`);

async function comment(page, path, line, words) {
  await file(page, path).locator(`[aria-label="Comment on ${line}"]`).click();
  await page.keyboard.type(words);
}

exports.readTheGateAndLandUnchecked = async ({ page, button, see, toast, picture }) => {
  await page.goto("/");
  await picture("inbox-rejected");
  await page.goto("/tasks/rejected/diff");
  assert.equal(await page.locator("#gate .findings li").count(), 7);
  await see("#gate", "original checks passed");
  await see('[data-path="code"] .added + .remark', "Finding 1.");
  await see('[data-path="code"] .remark', "code:7: Finding 7.");
  await see('[data-path="check.sh"] summary', "changed check");
  await see(".advice", "land without the check");
  await picture("gate");
  page.on("dialog", (dialog) => dialog.accept());
  await button("Land without the check").click();
  await toast("2 files landed");
};

exports.commentAcrossFiles = async ({ page, button, see, gone, cue, picture }) => {
  await page.goto("/tasks/author/diff");
  await comment(page, "README.md", "removed line 1", "Keep this");
  await comment(page, "a.txt", "line 1", "Never mind");
  await file(page, "a.txt").getByText("Delete").click();
  await page.keyboard.press("Escape");
  for (const key of ["c", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await page.keyboard.type("Not ");
  await cue("an event");
  await see(".heading .status", "conflict");
  await page.keyboard.type("two");
  await picture("comments");

  await page.locator("#tab-summary").click();
  await see("#tab-diff", "2 unsent comments");
  await page.goBack();
  await page.getByText("Next page").click();
  await page.waitForURL(/skip=/);
  await comment(page, "z.txt", "line 1", "Too far");
  await page.reload();
  await page.locator("#elsewhere").getByLabel("Comment on a.txt:2").fill("Not 2");
  await picture("comments-elsewhere");
  await page.getByLabel("Message", { exact: true }).fill("Nearly.");
  await cue("mend the conflict");
  await button("Send").click();
  await gone("#tab-diff .badge");
  await page.getByText("Previous page").waitFor();

  await see(".heading .status", "held");
  await page.getByRole("link", { name: "Since turn 1" }).click();
  await see("#totals", "1 file in turn 2");
  assert.deepEqual(await page.locator(".file summary code").allTextContents(), ["later.txt"]);
  await picture("last-turn");
};

exports.landOnABranch = async ({ page, button, see, toast, gone, picture }) => {
  await page.goto("/tasks/author");
  await button("Land on a branch…").click();
  await page.getByLabel("Branch").fill("topic");
  await page.getByLabel("Commit message").fill("Count to two");
  await picture("branch");
  await button("Commit").click();
  await toast("on branch topic");
  await page.goto("/");
  await see("article", "git merge topic");
  await picture("inbox-branch");
  await button("Dismiss").click();
  await gone("#inbox");
};

exports.meetAConflict = async ({ page, button, see, toast, cue, picture }) => {
  await page.goto("/");
  await button("Land").click();
  await toast("Have the agent resolve the conflict");
  await button("Have the agent resolve it").waitFor();
  await picture("inbox-conflict");
  await page.goto("/tasks/clash");
  await see(".advice", "merge by hand");
  await picture("conflict");
  await button("Have the agent resolve it").click();
  await toast("resolving");
  await cue("await the turn");
  page.on("dialog", (dialog) => dialog.accept());
  await page.reload();
  await button("Discard").click();
  await toast("Discarded.");
};
