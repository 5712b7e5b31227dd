import { beforeAll, describe, test } from "vitest";

import { ask, orders, serve } from "./shop.js";

describe.concurrent.for(orders(5))("shelf %i", (shelf) => {
  let label: string;
  beforeAll(async () => {
    label = await ask(`Label shelf ${shelf}.`);
  });

  test.for(orders(10))("holds order %i", async (order, { expect }) => {
    expect(await serve(`put order ${order} under "${label}"`)).not.toBe("");
  });
});
