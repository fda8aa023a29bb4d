// Zooming, scrolling, stepping and hovering, and the buttons that copy commands.

const MAX_PIXELS = 8e6; // browsers scroll no wider than a few times this
const READABLE = 26, OPENING = 60; // pixels to a unit at which labels fit; units shown of a whole run at first
const PRINT_WIDTH = 960;

class Timeline {
  constructor(section) {
    const find = selector => section.querySelector(selector);
    Object.assign(this, {
      scroller: find('.scroller'), track: find('.track'), svg: find('.track svg'), tip: find('.tip'), now: find('.now'),
      items: [...section.querySelectorAll('.story li')], picture: unpack(JSON.parse(find('script').textContent)),
      options: { everything: false, trueTime: false }, step: -1, frame: 0, width: 0,
    });
    this.layout = arrange(this.picture, this.options);

    const actions = {
      previous: () => this.select(this.step - 1), next: () => this.select(this.step + 1),
      in: () => this.zoomBy(1.6), out: () => this.zoomBy(1 / 1.6), fit: () => this.show(...this.layout.story),
    };
    const keys = {
      ArrowLeft: actions.previous, ArrowRight: actions.next, Home: () => this.select(0), End: () => this.select(Infinity),
      '+': actions.in, '=': actions.in, '-': actions.out, 0: actions.fit,
    };
    section.addEventListener('click', event => {
      actions[event.target.closest('[data-do]')?.dataset.do]?.();
      const step = event.target.closest('[data-step]');
      if (step) this.select(Number(step.dataset.step));
    });
    section.addEventListener('keydown', event => {
      if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    });
    section.addEventListener('change', ({ target }) => {
      this.options[target.name] = target.checked;
      this.layout = arrange(this.picture, this.options);
      this.open();
    });
    this.listenToPointer();
    this.scroller.addEventListener('scroll', () => this.redraw());
    addEventListener('resize', () => this.resized());
    addEventListener('beforeprint', () => this.print());
    addEventListener('afterprint', () => { this.printing = false; this.redraw(); });
    this.resized();
  }

  get gutter() { return this.width < 560 ? 76 : 104; }
  get room() { return Math.max(this.width - this.gutter - 2 * PAD, 1); }

  resized() {
    const width = this.scroller.clientWidth;
    if (this.printing || width === this.width) return;
    this.width = width;
    this.open();
    this.paint();
  }

  // Starts on the whole story if its labels would fit, and otherwise on as much of it as does.
  open() {
    const { story: [from, to], violation, scale, trueTime } = this.layout;
    const length = trueTime ? to - from : Math.min(to - from, violation ? this.room / (this.width < 560 ? READABLE : 12) : OPENING);
    const start = violation ? Math.max(Math.min(scale.unit(violation.from) - length / 2, to - length), from) : from;
    this.show(start, start + length);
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

  zoomBy(factor, around = this.gutter + PAD + this.room / 2) {
    const offset = around - this.gutter - PAD, unit = (this.scroller.scrollLeft + offset) / this.zoom;
    this.setZoom(this.zoom * factor);
    this.scroller.scrollLeft = unit * this.zoom - offset;
  }

  select(step) {
    if (!this.items.length) return;
    this.step = Math.min(Math.max(step, 0), this.items.length - 1);
    this.items.forEach((item, i) => { item.ariaCurrent = i === this.step ? 'step' : null; });
    const item = this.items[this.step], list = item.parentElement;
    this.now.textContent = `${this.step + 1}. ${item.querySelector('span').textContent}`;
    list.scrollTop = Math.max(Math.min(list.scrollTop, item.offsetTop), item.offsetTop + item.offsetHeight - list.clientHeight);
    const x = this.layout.scale.unit(this.picture.steps[this.step].from) * this.zoom, left = this.scroller.scrollLeft;
    if (x < left || x > left + this.room) this.scroller.scrollLeft = x - this.room / 2;
    this.redraw();
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      if (!this.printing) this.paint();
    });
  }

  paint() {
    const { width, gutter, zoom, step } = this;
    new Painter(this.svg, this.layout, { width, gutter, zoom, step, left: this.scroller.scrollLeft }).paint();
  }

  // Paper does not scroll, so it gets the whole story.
  print() {
    this.printing = true;
    const [from, to] = this.layout.story, gutter = 104, zoom = (PRINT_WIDTH - gutter - 2 * PAD) / Math.max(to - from, 1e-3);
    new Painter(this.svg, this.layout, { width: PRINT_WIDTH, gutter, zoom, step: -1, left: from * zoom }).paint();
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

for (const section of document.querySelectorAll('.scene')) new Timeline(section);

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
