// Paints the part of a layout that is in view. Users' text only ever becomes text nodes.

const PAD = 22; // pixels beside the ends of the scale
const ROLE_NAMES = { server: 'lock server', client: 'client', store: 'shared data' };
const tips = new WeakMap();

function shape(parent, tag, className, attributes, text) {
  const node = document.createElementNS(parent.namespaceURI, tag);
  if (className) node.setAttribute('class', className);
  for (const name in attributes) node.setAttribute(name, attributes[name]);
  if (text) node.textContent = text;
  parent.append(node);
  return node;
}

function clock(micros, digits = 3) { return `${(micros / 1e6).toFixed(digits)}s`; }

// Drops whole words, since half of a name or a number reads as another one.
function fit(text, pixels) {
  if (labelWidth(text) <= pixels) return text;
  const words = text.split(' '), start = n => `${words.slice(0, n).join(' ')} …`;
  const kept = bisect(words.map((_, i) => i + 1), n => labelWidth(start(n)) <= pixels);
  return kept ? start(kept) : '';
}

class Painter {
  // The view is `width` pixels wide and shows the scale from pixel `left` on, at `zoom` pixels to a unit.
  constructor(svg, layout, { width, left, zoom, step }) {
    const { gutter } = layout;
    Object.assign(this, { svg, layout, width, gutter, zoom, step });
    this.x = unit => gutter + PAD + unit * zoom - left;
    this.at = time => this.x(layout.scale.unit(time));
    this.from = (left - PAD) / zoom;
    this.to = (left + width - gutter) / zoom;
  }

  paint() {
    const { svg, layout } = this;
    svg.replaceChildren();
    svg.setAttribute('width', this.width);
    svg.setAttribute('height', layout.height);
    svg.setAttribute('viewBox', `0 0 ${this.width} ${layout.height}`);
    for (const layer of ['ground', 'wires', 'bars', 'words', 'names']) this[layer] = shape(svg, 'g', layer);
    for (const lane of layout.lanes.values()) this.lane(lane);
    this.axis();
    for (const row of layout.faultRows) for (const fault of this.visible(row.track, 6)) this.fault(fault, row.top);
    if (layout.violation) this.violation(layout.violation);
    for (const lane of layout.lanes.values()) {
      lane.rows.forEach((track, row) => { for (const bar of this.visible(track, 6)) this.bar(bar, lane, row); });
      for (const arrow of this.visible(lane.arrows, 14)) this.arrow(arrow);
      this.marks(lane);
    }
    this.badges();
    this.laneNames();
  }

  visible(track, pixels) { return track.between(this.from, this.to, pixels / this.zoom); }

  // A rectangle between two positions, cut to the view so that its label stays in sight.
  span(parent, className, x0, x1, y, height, rx = 0) {
    const x = Math.max(x0, this.gutter - 8), width = Math.max(Math.min(x1, this.width + 8) - x, 2);
    return { x, width, node: shape(parent, 'rect', className, { x, y, width, height, rx }) };
  }

  lane(lane) {
    shape(this.ground, 'rect', `lane ${lane.role}`, { x: 0, y: lane.top, width: this.width, height: lane.bottom - lane.top });
    shape(this.ground, 'path', 'rail', { d: `M0 ${lane.middle}H${this.width}` });
  }

  laneNames() {
    const { layout, gutter } = this;
    shape(this.names, 'rect', 'gutter', { x: 0, y: 0, width: gutter, height: layout.height });
    const name = (y, text, className = 'role') => shape(this.names, 'text', className, { x: NAME_MARGIN, y }, text);
    name(18, 'time');
    if (layout.faultRows.length) name(layout.faultRows[0].top + 16, 'faults');
    for (const lane of layout.lanes.values()) {
      shape(this.names, 'path', 'edge', { d: `M0 ${lane.top}H${this.width}M0 ${lane.bottom}H${this.width}` });
      if (lane.colour) shape(this.names, 'rect', `swatch ${lane.colour}`, { x: 0, y: lane.top, width: 3, height: lane.bottom - lane.top });
      const y = Math.max(Math.min(lane.middle - lane.nameHeight / 2, lane.bottom - lane.nameHeight - 4), lane.top + 4) + 11;
      const label = name(y, '', lane.busy ? 'name' : 'role');
      lane.nameLines.forEach((line, i) => shape(label, 'tspan', '', { x: NAME_MARGIN, y: y + i * NAME_LINE }, line));
      if (lane.busy) name(y + lane.nameLines.length * NAME_LINE, ROLE_NAMES[lane.role]);
    }
    if (layout.hiddenLanes) name(layout.bottom - 4, `+${layout.hiddenLanes} lanes`);
  }

  axis() {
    const { scale, bottom, trueTime } = this.layout;
    const tick = (time, digits) => {
      const x = this.at(time);
      shape(this.ground, 'path', 'tick', { d: `M${x} 22V${bottom}` });
      if (x < this.width - 26) shape(this.ground, 'text', 'time', { x, y: 18 }, clock(time, digits));
    };
    if (trueTime) {
      const rough = 90 / this.zoom * 1e5, power = 10 ** Math.floor(Math.log10(rough));
      const stride = power * [1, 2, 5, 10].find(m => m * power >= rough);
      const digits = Math.min(Math.max(6 - Math.floor(Math.log10(stride)), 0), 6);
      for (let n = Math.ceil(scale.time(this.from) / stride); n * stride <= scale.time(this.to); n++) tick(n * stride, digits);
      return;
    }
    // One tick to each fixed stretch of the scale, so that ticks stay put while the view scrolls.
    const stride = 84 / this.zoom;
    let last = -Infinity;
    for (let n = Math.max(Math.floor(this.from / stride) - 1, 0); n * stride <= this.to; n++) {
      const i = bisect(scale.units, u => u < n * stride);
      if (i === scale.units.length || (scale.units[i] - last) * this.zoom < 62) continue;
      last = scale.units[i];
      tick(scale.times[i], 3);
    }
  }

  fault(fault, top) {
    const x0 = this.x(fault.u0), x1 = this.x(fault.u1);
    const targets = fault.lanes.map(lane => this.layout.lanes.get(lane)).filter(Boolean);
    for (const lane of targets) this.span(this.ground, 'struck', x0, x1, lane.top, lane.bottom - lane.top);
    shape(this.ground, 'path', 'strike', { d: `M${x0} ${top + 22}V${this.layout.bottom}` });
    const band = this.span(this.bars, 'fault', x0, Math.max(x1, x0 + 6), top + 1, 22, 4);
    tips.set(band.node, [this.period(fault), `Fault: ${fault.label}`, fault.tip]);
    const alone = this.layout.violation, x = Math.max(band.x, this.gutter) + (alone ? 24 : 8);
    const text = fault.tip ? `${fault.label}: ${fault.tip}` : fault.label;
    const room = alone && band.width < 140 ? Math.min(this.width - x, labelWidth(fault.label) + 1) : band.x + band.width - x - 16;
    shape(this.words, 'text', 'on-fault', { x, y: top + 16 }, fit(text, room).length > fault.label.length + 4 ? fit(text, room) : fit(fault.label, room));
  }

  violation(v) {
    const { top, bottom } = this.layout, x0 = this.at(v.from), x1 = this.at(v.to);
    if (x0 > this.width || x1 < this.gutter) return;
    this.span(this.ground, 'violated', x0, x1, top, bottom - top + 4);
    shape(this.wires, 'path', 'violated-edge', { d: `M${x0} ${top}V${bottom + 5}M${x1} ${top}V${bottom + 5}` });
    const width = Math.max(Math.min(x1, this.width) - Math.max(x0, this.gutter), labelWidth(v.label) + 44);
    const middle = (Math.max(x0, this.gutter) + Math.min(x1, this.width)) / 2;
    this.flagX = Math.max(Math.min(middle - width / 2, this.width - width - 2), this.gutter);
    tips.set(shape(this.bars, 'rect', 'flag', { x: this.flagX, y: bottom + 4, width, height: 24, rx: 4 }), [this.period(v), 'Violation', v.tip]);
    shape(this.words, 'text', 'on-flag', { x: this.flagX + width / 2 + 10, y: bottom + 20 }, v.label);
  }

  bar(bar, lane, row) {
    const y = lane.barTop + row * lane.rowHeight, height = lane.rowHeight - 2;
    const faint = bar.weight === CENTRAL ? '' : 'faint', thin = bar.kind === 'wait';
    const x0 = this.x(bar.u0), x1 = this.x(bar.u1);
    const { x, width, node } = this.span(this.bars, `${bar.kind} ${bar.colour} ${faint}`, x0, x1, thin ? y + 4 : y, thin ? height - 8 : height, 3);
    tips.set(node, [this.period(bar), bar.tip, this.leaseTip(bar)]);
    if (width < 24) return;
    if (bar.leases && !faint) this.lease(bar, y, height);
    const start = Math.max(x, this.gutter) + 7, brief = { hold: 'holds', share: 'shares', late: 'at work', record: bar.owner }[bar.kind];
    const label = [bar.label, brief].find(text => text && labelWidth(text) < x + width - start);
    if (label) shape(this.words, 'text', `on-${bar.kind} ${faint}`, { x: start, y: y + height / 2 + 4 }, label);
  }

  leaseTip(bar) {
    const last = bar.leases?.at(-1);
    if (!last) return '';
    return last[1] ? `Renewals: ${bar.leases.length - 1}. Last set to expire at ${clock(last[1])}.` : 'It has no expiry.';
  }

  // The time left on a record, as an area that sinks until the next renewal.
  lease(bar, top, height) {
    const { scale } = this.layout, floor = top + height, points = [];
    const from = Math.max(bar.from, scale.time(this.from)), to = Math.min(bar.to, scale.time(this.to));
    bar.leases.forEach(([set, until], i) => {
      const start = Math.max(set, from), end = Math.min(bar.leases[i + 1]?.[0] ?? to, to);
      if (start > end) return;
      const point = (x, time) => points.push(`${x} ${floor - height * (until ? Math.max((until - time) / (until - set), 0) : 1)}`);
      const x1 = this.at(end);
      for (let x = this.at(start); x < x1; x += 6) point(x, Math.max(scale.time((x - this.x(0)) / this.zoom), start));
      point(x1, end);
    });
    if (points.length) shape(this.bars, 'path', `lease ${bar.colour}`, { d: `M${parseFloat(points[0])} ${floor}L${points.join('L')}V${floor}Z` });
  }

  arrow(arrow) {
    const from = this.layout.lanes.get(arrow.lane), to = this.layout.lanes.get(arrow.peer);
    if (!from || !to) return;
    const down = Math.sign(to.middle - from.middle), inset = lane => (lane.rows.length ? lane.rowHeight / 2 - 1 : 7);
    const x0 = this.x(arrow.u0), y0 = from.middle + down * inset(from), destroyed = arrow.label;
    const part = destroyed ? 0.6 : 1;
    const x1 = x0 + (this.x(arrow.u1) - x0) * part, y1 = y0 + (to.middle - down * inset(to) - y0) * part;
    const angle = Math.atan2(y1 - y0, x1 - x0), barb = turn => `${x1 - 6 * Math.cos(angle + turn)} ${y1 - 6 * Math.sin(angle + turn)}`;
    const head = destroyed ? `M${x1 - 4} ${y1 - 4}l8 8m0 -8l-8 8` : `M${barb(0.45)}L${x1} ${y1}L${barb(-0.45)}`;
    const group = shape(this.wires, 'g', `arrow ${arrow.kind} ${arrow.colour}`);
    shape(group, 'path', 'shaft', { d: `M${x0} ${y0}L${x1} ${y1}` });
    shape(group, 'path', 'head', { d: head });
    const reply = arrow.kind === 'reply', [request, answer] = reply ? [arrow.answer, arrow.tip] : [arrow.tip, arrow.answer];
    tips.set(shape(group, 'path', 'reach', { d: `M${x0} ${y0}L${x1} ${y1}` }), [
      `${this.period(arrow)}, ${from.name} → ${to.name}`, request && `Request: ${request}`, answer && `${request ? 'Reply' : 'Message'}: ${answer}`,
      destroyed && `Destroyed by a fault: ${destroyed}`,
    ]);
  }

  marks(lane) {
    const free = Array(lane.captionRows).fill(-Infinity), y = lane.middle;
    const dense = !this.layout.violation || this.zoom < 8;
    for (const mark of this.visible(lane.marks, dense ? 12 : 0)) {
      const x = this.x(mark.u0);
      const d = {
        read: `M${x - 5} ${y}a5 5 0 1 0 10 0a5 5 0 1 0 -10 0`,
        write: `M${x - 7} ${y}l7 -7l7 7l-7 7z`,
        breach: `M${x - 11} ${y}l11 -11l11 11l-11 11z`,
        cross: `M${x - 8} ${y - 5}l3 -3l5 5l5 -5l3 3l-5 5l5 5l-3 3l-5 -5l-5 5l-3 -3l5 -5z`,
        note: `M${x - 5} ${y + 13}l5 -8l5 8z`,
      }[mark.kind];
      tips.set(shape(this.words, 'path', `mark ${mark.kind} ${mark.colour}`, { d }), [clock(mark.from, 6), mark.tip]);
      if (dense && this.zoom < 8) continue;
      const named = !dense && mark.owner && (mark.kind === 'read' || mark.kind === 'write');
      const text = fit(named ? `${mark.owner} ${mark.label}` : mark.label, Math.min(mark.kind === 'breach' ? 520 : 260, this.width - this.gutter - 12)), width = labelWidth(text);
      const left = Math.max(Math.min(x - width / 2, this.width - width - 4), this.gutter + 4);
      let row = free.findIndex(edge => edge <= left);
      if (row < 0) row = free.indexOf(Math.min(...free));
      const start = Math.max(left, free[row]);
      if (start > x + 10 || start + width > this.width || x < this.gutter || x > this.width) continue;
      free[row] = start + width + 8;
      shape(this.words, 'text', `caption ${mark.kind} ${mark.colour}`, { x: start + width / 2, y: lane.markTop + 12 + row * this.layout.heights.caption }, text);
    }
  }

  // The numbers of the story's steps, each on the lane where it happens.
  badges() {
    const { layout } = this, taken = new Map();
    layout.steps.forEach((step, i) => {
      const lane = layout.lanes.get(step.lane), current = i === this.step;
      let x = this.at(step.from), y = lane ? lane.top + 12 : layout.top - 16;
      if (current) shape(this.wires, 'path', 'cursor', { d: `M${x} 22V${layout.bottom}` });
      if (lane?.role === 'client') x += 12; // clear of the arrow that ends there
      if (step.kind === 'violation') [x, y] = [(this.flagX ?? -100) + 13, layout.bottom + 16];
      if (step.kind === 'fault') {
        const row = layout.faultRows.find(r => r.track.items.some(f => f.from === step.from || f.to === step.from));
        if (row) [x, y] = [x + 11, row.top + 12];
      }
      const nudged = Math.max(x, (taken.get(y) ?? -Infinity) + 18);
      if (!current && (nudged - x > 40 || !layout.violation)) return;
      if (nudged - x <= 40) taken.set(y, x = nudged);
      if (x < this.gutter || x > this.width) return;
      const badge = shape(this.words, 'g', `badge${current ? ' current' : ''}`, { 'data-step': i });
      shape(badge, 'circle', '', { cx: x, cy: y, r: 8.5 });
      shape(badge, 'text', '', { x, y: y + 3.5 }, String(i + 1));
    });
    this.words.append(...this.words.querySelectorAll('.badge.current')); // on top of its neighbours
  }

  period(item) { return item.to > item.from ? `${clock(item.from, 4)} to ${clock(item.to, 4)}` : clock(item.from, 4); }
}
