import { test } from "vitest";

import { orders, serve, stream } from "./shop.js";

test.concurrent.for(orders(50))("tracks order %i", async (order, { expect }) => {
  expect(await serve(`track order ${order}`, stream)).not.toBe("");
});
