// Uses a dashboard as a person would. `cargo test` starts Gale, and calls this with a visit, its link, and a name with markup.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const [visit, link, markup] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: execFileSync("which", ["chromium"]).toString().trim() });
const page = await browser.newPage();
page.setDefaultTimeout(30_000);
const faults = [];
page.on("pageerror", (error) => faults.push(error));
page.on("request", (request) => request.url().startsWith(new URL(link).origin) || faults.push(request.url()));
const sees = (text, within = page) => within.getByText(text).first().waitFor();

async function enter(label, value) {
  await page.getByLabel(label).fill(value);
  await page.keyboard.press("Enter");
}

async function topology() {
  await sees("bolt × 2");
  await sees("mean 12.5 W");
  await sees("at most 500 spout tuples/s");
  await sees("60%", page.getByRole("region", { name: "Predicted and measured" }));
  await sees(markup, page.getByRole("region", { name: "Components" }));
  for (let presses = 0; (await page.evaluate(() => document.activeElement.ariaLabel)) !== "Executors of count"; presses++) {
    assert(presses < 40, "the keyboard does not reach it");
    await page.keyboard.press("Tab");
  }
  await page.keyboard.type("5");
  // What is half typed outlasts an update.
  for (let updates = 0; updates < 2; updates++) await page.waitForResponse(/topology/);
  await page.keyboard.press("Enter");
  await sees("bolt × 5");
  await sees("at most 1.25K spout tuples/s");
  await enter("Threads in each worker", "99999");
  await sees("the limit is", page.getByRole("status"));

  await page.setViewportSize({ width: 360, height: 700 });
  await page.waitForFunction(() => document.documentElement.scrollWidth <= 360);
  await page.getByRole("link", { name: "Workers and logs" }).press("Enter");
  await sees("count × ");
  await sees(/<b>\d<\/b>/, page.locator("pre"));
  assert.equal(await page.locator("img, b").count(), 0);
}

async function cluster() {
  await sees("node2", page.getByRole("region", { name: "Nodes" }));
  for (const power of ["12.5 W, wall", "shared"]) await sees(power, page.getByRole("region", { name: "Load, heat and power" }));
  await page.getByRole("link", { name: "lines" }).press("Enter");
  await topology();
}

async function selection() {
  await sees(`ds-phi-pi: ${Number(visit).toLocaleString("en")} candidates`);
  await sees("phi(1020)", page.getByRole("region", { name: "Cut flow of ds-phi-pi" }));
}

async function forecast() {
  await sees(/\(worker\) is expected to fail in \d+ s: memory_mb > 200/);
  await sees("It has changed nothing yet.");
}

async function tuning() {
  await sees("throughput by trial");
  await sees("work.parallelism", page.getByRole("region", { name: "The last trials" }));
}

try {
  await page.goto(link.split("?")[0]);
  await sees("this needs the token");
  await page.goto(link);
  assert(!page.url().includes("token"));
  await ({ topology, cluster, forecast, tuning }[visit] ?? selection)();
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
