// Drives `errand ui` in Chromium for world.Browser. It reads the name of a scene in ./page from each line
// of its input, and answers "passed" or "failed WHY". Before that, a scene may ask "cue NAME" of its test.
// Usage: node page.cjs CHROMIUM LINK [FOLDER]. With a folder, it saves the scenes' pictures there.
const assert = require("node:assert/strict");
const readline = require("node:readline");
const { chromium } = require("playwright-core");

const scenes = {
  ...require("./page/morning.cjs"), ...require("./page/acting.cjs"), ...require("./page/reviewing.cjs"),
  ...require("./page/working.cjs"),
};

const [executablePath, link, folder] = process.argv.slice(2);
const origin = new URL(link).origin;
const desk = { width: 1180, height: 900 };
const phone = { width: 375, height: 760 };
const orders = readline.createInterface({ input: process.stdin })[Symbol.asyncIterator]();

/** What a scene is given. */
function stageOf(page) {
  return {
    page, folder,
    button: (name) => page.locator(`button:text-is("${name}"):visible`),
    toast: (words) => page.locator("#toast", { hasText: words }).waitFor(),
    see: (selector, hasText) => page.locator(selector, { hasText }).first().waitFor(),
    gone: (selector) => page.locator(selector).waitFor({ state: "detached" }),
    /** Stops the page's clock, so that whatever then appears has only just done so, however slow the machine is. */
    async stopTime() {
      await page.waitForFunction(() => !document.querySelector("[aria-disabled]"));
      await page.evaluate(() => Object.assign(performance, { now: ((at) => () => at)(performance.now() + 1000) }));
    },
    /** Lets the clock go on from a later time. */
    passTime: () => page.evaluate(() => {
      const lead = performance.now() + 1000 - Performance.prototype.now.call(performance);
      performance.now = () => Performance.prototype.now.call(performance) + lead;
    }),
    async cue(name) {
      console.log("cue " + name);
      assert.equal((await orders.next()).value, "done", "the test ended during " + name);
    },
    /** Checks that the page fits a phone, and saves its picture if there is a folder. */
    async picture(name) {
      for (const [size, viewport] of Object.entries({ phone, desk })) {
        await page.setViewportSize(viewport);
        const fits = await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);
        for (const colorScheme of folder ? ["dark", "light"] : []) {
          await page.emulateMedia({ colorScheme });
          await page.waitForFunction(() => !document.querySelector("[aria-disabled]"));
          const fullPage = await page.evaluate(() => document.documentElement.scrollHeight < 3000);
          const path = `${folder}/${name}-${size}-${colorScheme}.png`;
          await page.screenshot({ path, fullPage, animations: "disabled" });
        }
        assert.ok(fits, `${name} is wider than a ${size}`);
      }
    },
  };
}

async function play(browser, scene) {
  const deviceScaleFactor = folder && scene === "clearTheInbox" ? 1.5 : 1; // It takes the README's picture.
  const context = await browser.newContext({ baseURL: origin, viewport: desk, deviceScaleFactor });
  context.setDefaultTimeout(60_000);
  const faults = [];
  context.on("weberror", (fault) => faults.push(fault.error().stack));
  context.on("console", (message) => {
    const isRefusal = message.text().includes("status of 400");
    if (message.type() === "error" && !isRefusal) faults.push(message.text());
  });
  context.on("request", (request) => request.url().startsWith(origin) || faults.push("fetched " + request.url()));
  await context.request.get(link, { maxRedirects: 0 });
  const page = await context.newPage();
  try {
    await scenes[scene]({ ...stageOf(page), link });
    assert.deepEqual(faults, []);
    return "passed";
  } catch (error) {
    const shown = await page.locator("body").innerText();
    const report = [error.stack, ...new Set(faults), page.url(), shown.slice(0, 1500), "…", shown.slice(-500)];
    return "failed " + JSON.stringify(report.join("\n"));
  } finally {
    await context.close();
  }
}

(async () => {
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    for await (const scene of orders) console.log(await play(browser, scene));
  } finally {
    await browser.close();
  }
})();
