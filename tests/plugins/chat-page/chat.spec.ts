import type { Page } from "@playwright/test";
import { expect, test } from "dubtape/playwright";

async function send(page: Page, message: string, turn: number) {
  await page.getByLabel("Message").fill(message);
  await page.getByRole("button").click();
  const answer = page.locator("li.done").nth(turn);
  await expect(answer).not.toBeEmpty();
  return answer;
}

test.beforeEach(({ page }) => page.goto("/"));

test("chats", async ({ page, dubtape }) => {
  await send(page, "Hello", 0);
  const answer = await send(page, "Where is my order?", 1);
  await expect(answer).toHaveText((await dubtape.calls())[1].answer.text);
});

test("greets", async ({ page }) => {
  await send(page, "Hello", 0);
  await send(page, "Goodbye", 1);
});

test("apologises", async ({ page, dubtape }) => {
  await dubtape.fault({ status: 500 });
  await expect(await send(page, "Hello", 0)).toHaveText("Sorry, try again.");
});
