// Zooming, scrolling, stepping and hovering, and the buttons that copy commands.

const MAX_PIXELS = 8e6; // browsers scroll no wider than a few times this
const READABLE = 26, OPENING = 60; // pixels to a unit at which labels fit; units shown of a whole run at first
const PRINT_WIDTH = 960;

class Timeline {
  constructor(section) {
    const find = selector => section.querySelector(selector);
    Object.assign(this, {
      section, story: find('.story'), scroller: find('.scroller'), track: find('.track'), svg: find('.track svg'), tip: find('.tip'), now: find('.now'),
      items: [...section.querySelectorAll('.story li')], picture: unpack(JSON.parse(find('script').textContent)),
      options: { everything: false, trueTime: false }, step: -1, frame: 0, width: 0,
    });

    const actions = {
      previous: () => this.select(this.step - 1), next: () => this.select(this.step + 1),
      in: () => this.zoomBy(1.6), out: () => this.zoomBy(1 / 1.6), fit: () => this.show(...this.layout.story),
    };
    this.keys = {
      ArrowLeft: actions.previous, ArrowRight: actions.next, Home: () => this.select(0), End: () => this.select(Infinity),
      ArrowUp: actions.previous, ArrowDown: actions.next, '+': actions.in, '=': actions.in, '-': actions.out, 0: actions.fit,
    };
    section.addEventListener('click', event => {
      actions[event.target.closest('[data-do]')?.dataset.do]?.();
      const step = event.target.closest('[data-step]');
      if (step) this.select(Number(step.dataset.step));
    });
    section.addEventListener('change', ({ target }) => {
      this.options[target.name] = target.checked;
      this.arrange();
      this.open();
    });
    this.listenToPointer();
    this.scroller.addEventListener('scroll', () => this.redraw());
    addEventListener('resize', () => this.resized());
    addEventListener('beforeprint', () => this.print());
    addEventListener('afterprint', () => { this.printing = false; this.redraw(); });
    this.resized();
  }

  get gutter() { return this.layout.gutter; }
  get room() { return Math.max(this.width - this.gutter - 2 * PAD, 1); }

  // How many pixels of its height are on the screen.
  get inSight() {
    const { top, bottom } = this.section.getBoundingClientRect();
    return Math.max(Math.min(bottom, innerHeight) - Math.max(top, 0), 0);
  }

  // The keys that also scroll the page are taken only where the focus asks for it.
  press(event) {
    const owner = { ArrowUp: this.story, ArrowDown: this.story, Home: this.section, End: this.section }[event.key];
    if (!Object.hasOwn(this.keys, event.key) || (owner && !owner.contains(event.target))) return;
    event.preventDefault();
    this.keys[event.key]();
  }

  // Takes the roomy layout if the screen is high enough for it.
  arrange() {
    const { scroller } = this;
    scroller.style.overflowX = 'scroll'; // leaves room for the bar that a zoom will need
    for (const heights of [ROOMY, TIGHT]) {
      this.layout = arrange(this.picture, this.options, scroller.offsetWidth, heights);
      this.svg.setAttribute('height', this.layout.height);
      if (scroller.scrollHeight <= scroller.clientHeight) break;
    }
    this.width = scroller.clientWidth;
    scroller.style.overflowX = '';
  }

  resized() {
    if (this.printing) return;
    const before = this.width;
    this.arrange();
    if (this.width !== before) this.open();
    this.paint();
  }

  // Starts on the whole story if its labels would fit, and otherwise on as much of it as does.
  open() {
    const { story: [from, to], violation, scale, trueTime } = this.layout;
    const length = trueTime ? to - from : Math.min(to - from, violation ? this.room / (this.width < 560 ? READABLE : 12) : OPENING);
    const start = violation ? Math.max(Math.min(scale.unit(violation.from) - length / 2, to - length), from) : from;
    this.show(start, start + length);
    this.reveal();
  }

  show(from, to) {
    this.setZoom(this.room / Math.max(to - from, 1e-3));
    this.scroller.scrollLeft = from * this.zoom;
  }

  setZoom(zoom) {
    const { length } = this.layout.scale;
    this.zoom = Math.max(Math.min(zoom, MAX_PIXELS / length, this.layout.trueTime ? 1e6 : 2000), this.room / length);
    this.track.style.width = `${Math.round(length * this.zoom + this.gutter + 2 * PAD)}px`;
    this.redraw();
  }

  // Keeps in place what is under the pointer, or else the selected step, or else the middle.
  zoomBy(factor, pointerX) {
    let offset = pointerX === undefined ? this.room / 2 : pointerX - this.gutter - PAD;
    let unit = (this.scroller.scrollLeft + offset) / this.zoom;
    if (pointerX === undefined && this.step >= 0) {
      this.reveal();
      unit = this.stepUnit;
      offset = unit * this.zoom - this.scroller.scrollLeft;
    }
    this.setZoom(this.zoom * factor);
    this.scroller.scrollLeft = unit * this.zoom - offset;
  }

  get stepUnit() { return this.layout.scale.unit(this.picture.steps[this.step].from); }

  // Scrolls the picture to the selected step.
  reveal() {
    if (this.step < 0) return;
    const { scroller, layout } = this, x = this.stepUnit * this.zoom, step = this.picture.steps[this.step];
    if (x < scroller.scrollLeft - 1 || x > scroller.scrollLeft + this.room + 1) scroller.scrollLeft = x - this.room / 2;
    const { top, bottom } = layout.lanes.get(step.lane) ?? (step.kind === 'violation' ? { top: layout.bottom, bottom: layout.height } : { top: 0, bottom: layout.top });
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, bottom - scroller.clientHeight), top);
  }

  select(step) {
    if (!this.items.length) return;
    this.step = Math.min(Math.max(step, 0), this.items.length - 1);
    this.items.forEach((item, i) => { item.ariaCurrent = i === this.step ? 'step' : null; });
    const item = this.items[this.step], list = this.story;
    this.now.textContent = `${this.step + 1}. ${item.querySelector('span').textContent}`;
    list.scrollTop = Math.max(Math.min(list.scrollTop, item.offsetTop), item.offsetTop + item.offsetHeight - list.clientHeight);
    this.reveal();
    this.redraw();
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      if (!this.printing) this.paint();
    });
  }

  paint() {
    const { width, zoom, step } = this;
    new Painter(this.svg, this.layout, { width, zoom, step, left: this.scroller.scrollLeft }).paint();
  }

  // Paper does not scroll, so it gets the whole story.
  print() {
    this.printing = true;
    const layout = arrange(this.picture, this.options, PRINT_WIDTH, ROOMY);
    const [from, to] = layout.story, zoom = (PRINT_WIDTH - layout.gutter - 2 * PAD) / Math.max(to - from, 1e-3);
    new Painter(this.svg, layout, { width: PRINT_WIDTH, zoom, step: -1, left: from * zoom }).paint();
  }

  listenToPointer() {
    const { scroller } = this;
    scroller.addEventListener('wheel', event => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / 200), event.clientX - scroller.getBoundingClientRect().left);
    }, { passive: false });
    this.svg.addEventListener('pointermove', event => {
      const dragging = event.pointerType === 'mouse' && event.buttons === 1;
      if (dragging) scroller.scrollLeft -= event.movementX;
      this.hover(event, dragging ? undefined : tips.get(event.target));
    });
    this.svg.addEventListener('pointerdown', event => this.hover(event, tips.get(event.target)));
    this.svg.addEventListener('pointerleave', event => { if (event.pointerType === 'mouse') this.hover(event); });
    addEventListener('scroll', event => this.hover(event), { capture: true, passive: true });
  }

  hover(event, lines) {
    const { tip } = this;
    tip.hidden = !lines;
    if (!lines) return;
    tip.replaceChildren();
    for (const line of lines.filter(Boolean)) shape(tip, 'div', '', {}, line);
    const below = event.clientY + 16 + tip.offsetHeight < innerHeight;
    tip.style.left = `${Math.max(Math.min(event.clientX + 12, document.documentElement.clientWidth - tip.offsetWidth - 8), 8)}px`;
    tip.style.top = `${below ? event.clientY + 16 : event.clientY - tip.offsetHeight - 12}px`;
  }
}

const timelines = [...document.querySelectorAll('.scene')].map(section => new Timeline(section));

// Keys go to a timeline that the reader can see: the one with the focus, or else the one most in sight.
addEventListener('keydown', event => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const seen = timelines.filter(t => t.inSight > 0).sort((a, b) => b.inSight - a.inSight);
  (seen.find(t => t.section.contains(event.target)) ?? seen[0])?.press(event);
});

// A long command wraps between its words, and not at the hyphen of a flag.
for (const code of document.querySelectorAll('.command code')) {
  const words = code.textContent.split(/( +)/);
  code.replaceChildren();
  for (const word of words) if (word.trim()) shape(code, 'span', '', {}, word); else code.append(word);
}

for (const button of document.querySelectorAll('.command button')) {
  button.addEventListener('click', async () => {
    const code = button.parentElement.querySelector('code');
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = 'Copied';
    } catch { // a page served over plain HTTP has no clipboard
      getSelection().selectAllChildren(code);
      button.textContent = 'Selected';
    }
    setTimeout(() => { button.textContent = 'Copy'; }, 2000);
  });
}
