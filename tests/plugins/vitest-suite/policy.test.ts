import { shared } from "dubtape/vitest";
import { expect, test as base } from "vitest";

import { ask, orders, serve } from "./shop.js";

const test = base.extend("policy", { scope: "file" }, () => shared("policy", () => ask("Write a policy.")));

test.for(orders(50))("checks order %i", async (order, { policy }) => {
  expect(await serve(`check order ${order} against "${policy}"`)).not.toBe("");
});
