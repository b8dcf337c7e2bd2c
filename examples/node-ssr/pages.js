import { createElement as h } from "react";
import { renderToString } from "react-dom/server";

/** @typedef {{ id: number, name: string, cents: number }} Item */
/** @typedef {import("react").ReactElement} Element */

const dollars = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });

/**
 * @param {{ item: Item }} props
 * @returns {Element}
 */
function Product({ item }) {
  return h("li", null, h("h2", null, item.name), h("p", null, dollars.format(item.cents / 100)));
}

/**
 * Every page renders the whole catalogue and shows the first screen of it. The waste is the point: it
 * makes a page cost CPU on the event loop, as a large component tree does, while the answer stays small.
 *
 * @param {number} products
 * @returns {string}
 */
function renderCatalogue(products) {
  const cards = Array.from({ length: products }, (_, id) => {
    const item = { id, name: `Teapot no. ${id + 1}`, cents: 499 + ((id * 731) % 9000) };
    return renderToString(h(Product, { item }));
  });
  return cards.slice(0, 24).join("");
}

/**
 * @param {string} title
 * @param {Element} content
 * @param {number} products
 * @returns {string}
 */
function renderPage(title, content, products) {
  const catalogue = h("ul", { dangerouslySetInnerHTML: { __html: renderCatalogue(products) } });
  const head = h("head", null, h("meta", { charSet: "utf-8" }), h("title", null, title));
  const body = h("body", null, h("h1", null, title), content, catalogue);
  return `<!doctype html>${renderToString(h("html", { lang: "en" }, head, body))}`;
}

/**
 * @param {number} products
 * @returns {string}
 */
export function renderHome(products) {
  return renderPage("Teapots", h("a", { href: "/login" }, "Log in"), products);
}

/**
 * @param {number} products
 * @returns {string}
 */
export function renderLogin(products) {
  const form = h(
    "form",
    { method: "post" },
    h("label", null, "Email", h("input", { name: "email", type: "email" })),
    h("label", null, "Password", h("input", { name: "password", type: "password" })),
    h("button", null, "Log in"),
  );
  return renderPage("Log in", form, products);
}
