// Where things go: the time scale, the rows of each lane, and the index that finds what is in view.
// Positions along the time axis are in units, which the zoom turns into pixels.

const CENTRAL = 2, BACKGROUND = 1;
const ROLES = ['server', 'client', 'store'];
const MAX_LANES = 24, MAX_ROWS = 4;
const ROOMY = { axis: 28, banner: 28, badges: 20, row: 28, caption: 15, idle: 30, gap: 8 };
const TIGHT = { axis: 24, banner: 25, badges: 18, row: 20, caption: 13, idle: 26, gap: 3 };
const NAME_LINE = 14, NAME_MARGIN = 10;

const ruler = document.createElement('canvas').getContext('2d');
ruler.font = `600 13px ${getComputedStyle(document.body).fontFamily}`;
const nameWidth = text => ruler.measureText(text).width;
const labelWidth = text => nameWidth(text) * 12 / 13;

// Breaks a lane's name into lines. It is never cut, since any part of it may be what tells two lanes apart.
function wrapName(name, pixels) {
  if (nameWidth(name) <= pixels) return [name];
  const lines = [''];
  for (const part of name.split(/(?<= )(?=thread \d+$)/)) {
    if (lines.at(-1)) lines.push('');
    for (const letter of part) {
      if (letter !== ' ' && nameWidth(lines.at(-1) + letter) > pixels) lines.push('');
      lines[lines.length - 1] += letter;
    }
  }
  return lines;
}

// Rebuilds the names that the compact data leaves out.
function unpack(data) {
  const lanes = data.lanes.map(lane => ({ ...lane }));
  const order = (a, b) => ROLES.indexOf(a.role) - ROLES.indexOf(b.role) || a.name.localeCompare(b.name, 'en', { numeric: true });
  const sorted = [...lanes].sort(order);
  sorted.filter(lane => lane.role === 'client').forEach((lane, i) => { lane.colour = `c${i % 6}`; });
  const lane = n => lanes[n - 1], text = n => data.texts[n ?? 0];
  const item = d => ({
    kind: d.k, lane: lane(d.l), lanes: (d.ls ?? []).map(lane), peer: lane(d.p), owner: lane(d.o)?.name ?? '', colour: lane(d.o)?.colour ?? '',
    from: d.a, to: Math.max(d.a, d.b ?? 0), weight: d.w ?? 0, leases: d.e,
    label: text(d.s), tip: text(d.t), answer: text(d.r),
  });
  return {
    lanes: sorted, bars: data.bars.map(item), marks: data.marks.map(item), arrows: data.arrows.map(item),
    faults: data.faults.map(item), steps: data.steps.map(item), violation: data.violation && item(data.violation),
  };
}

// The number of leading elements of a sorted list for which before() is true.
function bisect(list, before) {
  let low = 0, high = list.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (before(list[middle])) low = middle + 1; else high = middle;
  }
  return low;
}

// A scale through the given times. Unless it is true to time, a gap grows with the logarithm
// of its length, so that a millisecond stays readable beside a minute.
function makeScale(instants, trueTime) {
  const times = [...new Set(instants)].sort((a, b) => a - b);
  if (times.length < 2) times.push((times[0] ??= 0) + 1000);
  const units = [0];
  for (let i = 1; i < times.length; i++) {
    const gap = times[i] - times[i - 1];
    units.push(units[i - 1] + (trueTime ? gap / 1e5 : 0.55 + 0.35 * Math.log10(1 + gap / 1000)));
  }
  const between = (xs, ys) => x => {
    const i = Math.min(Math.max(bisect(xs, v => v <= x), 1), xs.length - 1);
    return ys[i - 1] + (ys[i] - ys[i - 1]) * Math.min(Math.max((x - xs[i - 1]) / (xs[i] - xs[i - 1]), 0), 1);
  };
  return { times, units, length: units.at(-1), unit: between(times, units), time: between(units, times) };
}

// Track holds shapes in time order and lists those in a range without looking at the others.
class Track {
  constructor(items, scale) {
    this.items = items.sort((a, b) => a.from - b.from);
    let reach = -Infinity;
    this.reach = items.map(item => {
      item.u0 = scale.unit(item.from);
      item.u1 = scale.unit(item.to);
      return reach = Math.max(reach, item.u1);
    });
  }

  // Of shapes of one kind that end within `grain` of one another, only the first is listed.
  *between(from, to, grain) {
    const drawn = {};
    for (let i = bisect(this.reach, u => u < from); i < this.items.length && this.items[i].u0 <= to; i++) {
      const item = this.items[i];
      if (item.u1 < from || (Math.abs(item.u1 - drawn[item.kind]) < grain && item.u1 - item.u0 < grain)) continue;
      drawn[item.kind] = item.u1;
      yield item;
    }
  }
}

// Deals overlapping shapes into rows.
function pack(items, scale) {
  const rows = [];
  for (const item of items.sort((a, b) => a.from - b.from || a.to - b.to)) {
    let row = rows.find(r => r.end <= item.from);
    if (!row && rows.length < MAX_ROWS) rows.push(row = { end: 0, items: [] });
    row ??= rows.at(-1);
    row.items.push(item);
    row.end = Math.max(row.end, item.to);
  }
  return rows.map(row => new Track(row.items, scale));
}

function arrange(picture, { everything, trueTime }, width, heights) {
  const atLeast = (items, weight) => items.filter(item => everything || item.weight >= weight);
  const marks = atLeast(picture.marks, CENTRAL), faults = atLeast(picture.faults, CENTRAL);
  const arrows = atLeast(picture.arrows, CENTRAL), violation = picture.violation;
  let bars = atLeast(picture.bars, BACKGROUND);

  const ends = items => items.flatMap(item => [item.from, item.to]);
  const told = ends(violation ? [...picture.steps, violation] : picture.steps);
  const whole = everything || !violation;
  const scale = makeScale(whole ? [...told, ...ends(bars), ...ends(marks), ...ends(faults), ...ends(arrows)] : told, trueTime);
  const shown = item => item.to >= scale.times[0] && item.from <= scale.times.at(-1);
  bars = bars.filter(shown);

  const barsOf = Map.groupBy(bars, item => item.lane), marksOf = Map.groupBy(marks, item => item.lane);
  const arrowsOf = Map.groupBy(arrows.filter(shown), item => item.kind === 'reply' ? item.peer : item.lane);
  const busy = new Set([...picture.steps, ...marks, ...bars.filter(bar => whole || bar.weight === CENTRAL)].map(item => item.lane));
  const kept = new Set([...picture.lanes].sort((a, b) => busy.has(b) - busy.has(a)).slice(0, MAX_LANES));

  const widest = Math.max(...[...kept].map(lane => nameWidth(lane.name)), nameWidth('shared data') * 0.8);
  const gutter = Math.ceil(Math.min(widest + 2 * NAME_MARGIN, Math.max(width / 4, 96)));

  let y = heights.axis;
  const faultRows = pack(faults, scale).map(track => ({ track, top: (y += heights.banner) - heights.banner }));
  const lanes = new Map(), top = y;
  for (const lane of picture.lanes.filter(l => kept.has(l))) {
    const rows = pack(barsOf.get(lane) ?? [], scale), ownMarks = marksOf.get(lane) ?? [];
    const barTop = y + (busy.has(lane) ? heights.badges + 2 : 6);
    const rowHeight = busy.has(lane) ? heights.row : heights.idle - 10;
    const markTop = barTop + Math.max(rows.length, 1) * rowHeight;
    const captionRows = ownMarks.length === 0 ? 0 : lane.role === 'client' ? 1 : ownMarks.some(mark => mark.kind === 'breach') ? 3 : 2;
    const nameLines = wrapName(lane.name, gutter - 2 * NAME_MARGIN), nameHeight = (nameLines.length + busy.has(lane)) * NAME_LINE;
    const bottom = Math.max(markTop + captionRows * heights.caption + (busy.has(lane) ? heights.gap : 4), y + nameHeight + 8);
    lanes.set(lane, {
      ...lane, busy: busy.has(lane), top: y, bottom, barTop, rowHeight, markTop, captionRows, middle: barTop + rowHeight / 2 - 1,
      nameLines, nameHeight, rows, marks: new Track(ownMarks, scale), arrows: new Track(arrowsOf.get(lane) ?? [], scale),
    });
    y = bottom;
  }
  const bottom = y;
  if (violation) y += heights.banner + 4;
  return {
    scale, lanes, faultRows, gutter, heights, top, bottom, height: y, violation, trueTime, steps: picture.steps,
    hiddenLanes: picture.lanes.length - lanes.size,
    story: violation ? [scale.unit(Math.min(...told)), scale.unit(Math.max(...told))] : [0, scale.length],
  };
}
