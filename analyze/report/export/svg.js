// Zoom, search and fitting to the window for the SVG flamegraph. Names reach the page only as text nodes.
"use strict";
(() => {
  const MARGIN = 10, CHARACTER_WIDTH = 7.25, SLACK = 3e-8;
  const svg = document.documentElement, head = document.getElementById("head");
  const detail = document.getElementById("detail");
  const frames = new Map();
  for (const group of document.querySelectorAll("#frames > g")) {
    const [depth, from, part] = group.dataset.at.split(" ").map(Number);
    const [name, figures] = group.firstChild.textContent.split("\n");
    frames.set(group, {group, depth, from, part, name, figures,
                       rect: group.querySelector("rect"), text: group.querySelector("text")});
  }
  const [root] = frames.values();
  if (!root) return;
  let zoomed = root, status = "";

  const make = name => document.createElementNS(svg.namespaceURI, name);
  const makeHtml = name => document.createElementNS("http://www.w3.org/1999/xhtml", name);
  const box = make("foreignObject"), input = makeHtml("input");
  Object.assign(input, {type: "search", placeholder: "Search (regex)"});
  input.style.width = "200px";
  box.append(input);
  head.append(box);

  // The frames scroll in a pane of their own, so that the head stays in view.
  const headHeight = head.firstChild.height.baseVal.value, graph = document.getElementById("frames");
  const pane = make("foreignObject"), scroller = makeHtml("div"), sheet = make("svg");
  set(sheet, {width: "100%", height: svg.height.baseVal.value - headHeight, display: "block"});
  set(graph, {transform: `translate(0 ${-headHeight})`});
  set(svg, {width: "100%", height: "100%"});
  scroller.style.cssText = "height: 100%; overflow-y: auto";
  svg.insertBefore(pane, head).appendChild(scroller).appendChild(sheet).append(graph);

  function set(element, attributes) {
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  }

  function contains(outer, inner) {
    return outer.depth <= inner.depth && outer.from <= inner.from + SLACK &&
           outer.from + outer.part >= inner.from + inner.part - SLACK;
  }

  function label(frame, x, width) {
    const room = Math.floor((width - 6) / CHARACTER_WIDTH);
    if (!frame.text) {
      if (room < 3) return;
      frame.text = frame.group.appendChild(make("text"));
      set(frame.text, {y: Number(frame.rect.getAttribute("y")) + 12});
    }
    set(frame.text, {x: x + 3});
    // A scope says least, so it goes first.
    const letters = [...frame.name.length <= room ? frame.name : frame.name.replace(/^(\w+::)+(?=[\w~])/, "…")];
    frame.text.textContent =
        room < 3 ? "" : letters.length <= room ? letters.join("") : letters.slice(0, room - 1).join("") + "…";
  }

  function layOut() {
    set(pane, {y: headHeight, width: "100%", height: Math.max(innerHeight - headHeight, 0)});
    const full = scroller.clientWidth - 2 * MARGIN;
    set(box, {x: full - 200, y: 6, width: 210, height: 26});
    for (const frame of frames.values()) {
      const inside = contains(zoomed, frame), outer = !inside && contains(frame, zoomed);
      frame.group.classList.toggle("off", !inside && !outer);
      frame.group.classList.toggle("outer", outer);
      if (!inside && !outer) continue;
      const x = MARGIN + (outer ? 0 : (frame.from - zoomed.from) / zoomed.part * full);
      const width = outer ? full : frame.part / zoomed.part * full;
      set(frame.rect, {x, width});
      label(frame, x, width);
    }
  }

  function matcher(text) {
    try {
      const pattern = new RegExp(text, "i");
      return name => pattern.test(name) || name.includes(text);
    } catch {
      return name => name.includes(text);
    }
  }

  // Frames are in depth-first order, so a match inside another one starts before that one ends.
  function search() {
    const matches = matcher(input.value);
    let covered = 0, end = 0;
    for (const frame of frames.values()) {
      const found = input.value !== "" && frame !== root && matches(frame.name);
      frame.group.classList.toggle("match", found);
      if (found && frame.from >= end - SLACK) {
        covered += frame.part;
        end = frame.from + frame.part;
      }
    }
    status = input.value ? `Matching frames that are drawn hold ${(100 * covered).toFixed(1)}% of all`
                         : "Click a frame to zoom, press Esc to go back, / to search";
    detail.textContent = status;
  }

  svg.addEventListener("mouseover", event => {
    const frame = frames.get(event.target.parentNode);
    detail.textContent = frame ? `${frame.figures}: ${frame.name}` : status;
  });
  svg.addEventListener("click", event => {
    zoomed = frames.get(event.target.parentNode) ?? zoomed;
    layOut();
  });
  addEventListener("keydown", event => {
    if (event.key === "Escape") {
      [zoomed, input.value] = [root, ""];
      layOut();
      search();
    } else if (event.target !== input && (event.key === "/" || (event.ctrlKey && event.key === "f"))) {
      event.preventDefault();
      input.focus({preventScroll: true});
    }
  });
  input.addEventListener("input", search);
  addEventListener("resize", layOut);
  layOut();
  search();
  scroller.scrollTop = Number(root.rect.getAttribute("y")) + 40 - innerHeight;
})();
