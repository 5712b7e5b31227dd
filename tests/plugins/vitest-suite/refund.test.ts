import { expect, test } from "vitest";

import { orders, serve } from "./shop.js";

test.for(orders(50))("refunds order %i", async (order) => {
  expect(await serve(`refund order ${order}`)).not.toBe("");
});
