// Scenes in which a click or a key could do something other than what was meant.
const assert = require("node:assert/strict");

exports.approveTwice = async ({ page, button, see, toast, stopTime, passTime, picture }) => {
  await page.goto("/tasks/careful");
  await picture("approval");
  await stopTime();
  await button("Approve").click();
  await see("#asks pre", "touch second");
  await button("Approve").click({ force: true });
  await toast("only just appeared");
  await passTime();
  // A slow double click is still one.
  await button("Approve").hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await toast("second click");
};

exports.typeYesForAnApproval = async ({ page, button, toast, gone }) => {
  await page.goto("/tasks/careful");
  await page.getByLabel("Why not").fill("yes");
  await page.keyboard.press("Control+Enter");
  await toast("Choose Deny or Approve");
  await button("Deny").click();
  await toast("reads as a yes");
  await page.getByLabel("Close").click();
  assert.equal(await page.locator("#toast").isVisible(), false);
  await button("Approve").click();
  await gone("#asks");
};

exports.landTwice = async ({ page, button, see, toast, cue, stopTime }) => {
  await page.goto("/tasks/writer");
  await stopTime();
  await button("Land").click();
  await see(".heading .status", "landing");
  await cue("let the check end");
  await button("Undo landing").waitFor();
  assert.equal(await page.evaluate(() => document.activeElement.id), "actions", "the focus stays where Land was");
  await button("Undo landing").click({ force: true });
  await toast("only just appeared");
};

exports.clickACardThatMoved = async ({ page, button, see, toast, cue, stopTime }) => {
  await page.goto("/");
  await stopTime();
  await cue("ask");
  await see("article", "In the way?");
  await button("Land").click({ force: true });
  await toast("just moved");
};

exports.typeWhileTheAgentAsks = async ({ page, button, see, gone, cue, picture }) => {
  await page.goto("/tasks/steered");
  const message = page.getByLabel("Message");
  const stray = page.getByLabel("Draft", { exact: true });
  await message.pressSequentially("Look ");
  await cue("ask");
  await see("#asks", "Which?");
  await page.keyboard.type("out too");
  assert.equal(await stray.inputValue(), "Look out too");
  await picture("stray-draft");
  await page.getByLabel("Your answer").fill("That one");
  await page.goto("/tasks/steered/transcript");
  await page.reload();
  assert.equal(await stray.inputValue(), "Look out too");
  assert.equal(await page.getByLabel("Your answer").inputValue(), "That one");
  await button("Answer").click();
  await gone("#unsent .card");
  assert.equal(await message.inputValue(), "Look out too");

  const other = await page.context().newPage();
  await other.goto("/tasks/steered");
  await other.getByLabel("Message").fill("Look out twice.");
  await other.close();
  await page.waitForFunction(() => document.querySelector("main textarea").value === "Look out twice.");

  const held = new Promise((hold) => page.route("**/message", hold));
  await message.press("End");
  await message.press("Control+Enter");
  const send = await held;
  await page.keyboard.type(" And then");
  await send.continue();
  await see(".told", "Look out twice.");
  await gone("[aria-busy]");
  assert.equal(await message.inputValue(), "And then");
};

exports.holdAnEmptyFieldThatGoes = async ({ page, gone, cue }) => {
  await page.goto("/tasks/obstacle");
  await page.getByLabel("Your answer").focus();
  await cue("answer elsewhere");
  await gone("#asks");
  await page.keyboard.type("not out");
  assert.equal(await page.getByLabel("Draft", { exact: true }).inputValue(), "not out");
  await page.getByRole("button", { name: "Delete draft" }).click();
  await gone("#unsent .card");
};

exports.mailOneMember = async ({ page, button, see, gone, cue, picture }) => {
  await page.goto("/tasks/crew/team");
  await page.getByRole("link", { name: "Write the parser" }).click();
  await page.waitForURL(/item=/);
  await see("#board", "Start from the grammar");
  const to = page.getByLabel("To", { exact: true });
  const mail = page.getByLabel("Mail", { exact: true });
  await to.focus();
  await page.keyboard.type("tou1");
  await to.selectOption("ann");
  for (const words of ["First note", "Second note"]) {
    await mail.fill(words);
    await mail.press("Control+Enter");
    await see("#mail li", words);
    await gone("[aria-busy]");
  }
  await mail.fill("Third note");
  await cue("ann leaves");
  await page.locator("select:invalid").waitFor();
  await button("Send").click();
  await page.reload();
  assert.equal(await to.evaluate((select) => select.validationMessage), "ann has left. Choose another.");
  assert.equal(await mail.inputValue(), "Third note");
  await picture("member-left");
};

exports.removeAMemberAndForceTheEnd = async ({ page, button, toast, see }) => {
  page.on("dialog", (dialog) => dialog.accept());
  await page.goto("/tasks/bob");
  await button("Remove from team").click();
  await toast("has left its team");
  await page.goto("/tasks/crew");
  await button("Force the end").click();
  await see(".heading .status", /succeeded|failed|held/);
};
