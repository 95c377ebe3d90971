// Users' text reaches the page only as text nodes.
"use strict";
const byId = (id) => document.getElementById(id);
const { run, queueColumn, ownColumns, thresholds, groups, pictures } = JSON.parse(byId("queue").textContent);
const entries = groups.map((files, rank) => {
  return { files, rank, first: files[0], uploads: files.reduce((sum, file) => sum + file.uploads, 0) };
});

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// Controls and direction marks in a name could disguise it.
const visible = (text) => text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (each) => escape(each).replace("%", "\\"));
const address = (file) => element("bdi", { dir: "ltr" }, visible(file.uri));
const score = (value) => (value === null ? "no score" : value.toFixed(3));
const count = (value) => value.toLocaleString("en");
const quiet = (...children) => element("p", { className: "quiet" }, ...children);
const tag = (text, kind = "") => element("span", { className: `tag ${kind}` }, text);
const key = (name) => element("kbd", {}, name);
