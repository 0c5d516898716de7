// The heap and RSS over time. Clicks, drags and keys snap to the stored moments.
import { button, byId, div, element, fill, freshContext, keepingFocus, span, themed } from './dom.js';
import { formatBytes, formatTime } from './format.js';
import { chosenHeap } from './interval.js';
import { retainedOverTime } from './moments.js';
import { chosenProcesses, chosenRows, marksAt } from './scope.js';
import { chosenSnapshots } from './snapshot.js';
import { WHOLE_RUN } from './state.js';
import { placeLabels } from './timeline_labels.js';

/** @import { Data } from './data.js' */

const LEFT_PX = 62,
    RIGHT_PX = 12,
    TOP_PX = 16,
    BOTTOM_PX = 18,
    MOST_LABELS = 250,
    LEAST_LINE_GAP_PX = 14,
    DRAG_PX = 4,
    MARK_REACH_PX = 5,
    PEAK_REACH_PX = 7;

/** The smallest of 1, 2 or 5 times a power of ten that reaches `least`. @param {number} least */
function roundStep(least) {
    const power = 10 ** Math.floor(Math.log10(least));
    return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

export class Timeline {
    /** @param {Data} data @param {State} state @param {Update} update */
    constructor(data, state, update) {
        const { facts } = data;
        this.data = data;
        this.facts = facts;
        this.state = state;
        this.update = update;
        this.host = byId('timeline');
        this.canvas = this.host.appendChild(element('canvas', {}));
        this.labels = this.host.appendChild(div('labels'));
        this.endNs = Math.max(facts.timeline.at(-1)?.ns ?? 0, facts.moments.at(-1)?.ns ?? 0, 1);
        const stored = new Map(facts.moments.slice(0, -1).map(({ ns }, moment) => [ns, moment]));
        /** Each with its moment, or -1 if none was stored. Of very many, only those with one get labels. */
        this.marks = facts.marks
            .map((mark) => ({ ...mark, at: stored.get(mark.ns) ?? -1 }))
            .filter(({ at }) => at >= 0 || facts.marks.length <= MOST_LABELS);
        /** Of the chosen heap and process. */
        this.peak = { ns: 0, bytes: 0 };
        /** @type {Curve | undefined} the whole heap, once a reading has needed it */
        this.whole = undefined;
        /** At the top of the chart. */
        this.mostBytes = 1;
        this.hasRss = facts.timeline.some((point) => point.rss > 0);
        this.showRss = this.hasRss;
        /** @type {Curve & {name: string} | null} a part of the heap */
        this.part = null;
        /** The moment under the mouse, and where a drag began; -1 for none. */
        this.hovered = -1;
        this.pressedX = -1;
        this.pointerX = 0;
        this.dragging = false;
        this.listen();
    }

    listen() {
        const { host } = this;
        /** @param {PointerEvent} event */
        const isOnLabel = (event) => event.target instanceof HTMLButtonElement;
        host.onpointerdown = (event) => {
            if (event.button || isOnLabel(event)) return;
            host.setPointerCapture(event.pointerId);
            this.pressedX = event.offsetX;
        };
        host.onpointermove = (event) => {
            this.dragging ||= this.pressedX >= 0 && Math.abs(event.offsetX - this.pressedX) > DRAG_PX;
            this.pointerX = event.offsetX;
            this.hovered = isOnLabel(event) ? -1 : this.momentAt(event.offsetX);
            this.draw();
        };
        host.onpointerup = (event) => this.pressedX >= 0 && this.release(event.offsetX, event.offsetY);
        host.onpointerleave = host.onpointercancel = () => {
            this.hovered = this.pressedX = -1;
            this.dragging = false;
            this.draw();
        };
        host.onkeydown = (event) => {
            const way = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
            if (!way || event.altKey) return;
            event.preventDefault();
            this.update({ metric: 'retained', ...this.stepped(way, event.shiftKey) }, this);
        };
        new ResizeObserver(() =>
            keepingFocus(
                () => this.redraw(),
                () => host.focus(),
            ),
        ).observe(host);
    }

    /** @param {number} x @param {number} y */
    release(x, y) {
        const dragged = this.dragging && this.draggedTo(x);
        const onPeak = Math.hypot(x - this.x(this.peak.ns), y - this.y(this.peak.bytes)) < PEAK_REACH_PX;
        this.pressedX = -1;
        this.dragging = false;
        if (dragged) this.update({ metric: 'retained', ...dragged });
        else if (onPeak) this.update({ metric: 'peak' });
        else this.update({ metric: 'retained', ...WHOLE_RUN, at: this.momentAt(x) });
    }

    /** A window has at least one slice. The moment -1 is the start.
     * @param {number} one @param {number} other */
    windowOf(one, other) {
        const until = Math.max(one, other, 0);
        return { at: -1, since: Math.min(one, other, until - 1), until };
    }

    /** @param {number} x */
    draggedTo(x) {
        /** @param {number} edge */
        const snapped = (edge) => (edge < this.x(this.facts.moments[0].ns / 2) ? -1 : this.momentAt(edge));
        return this.windowOf(snapped(this.pressedX), snapped(x));
    }

    /** Moves the moment, or with Shift the window's start. @param {number} way @param {boolean} widen */
    stepped(way, widen) {
        const { at, since, until } = this.state,
            last = this.facts.moments.length - 1;
        const end = until >= 0 ? until : at >= 0 ? at : last;
        if (widen) return this.windowOf(Math.min(Math.max((until >= 0 ? since : end) + way, -1), end), end);
        return { ...WHOLE_RUN, at: Math.min(Math.max(end + way, 0), last) };
    }

    /** A mark wins over the evenly spaced moments beside it. @param {number} x */
    momentAt(x) {
        const distances = this.facts.moments.map(({ ns }) => Math.abs(this.x(ns) - x));
        const [mark] = this.marks
            .map(({ at }) => at)
            .filter((moment) => distances[moment] <= MARK_REACH_PX)
            .sort((a, b) => distances[a] - distances[b]);
        return mark ?? distances.lastIndexOf(Math.min(...distances));
    }

    /** @param {number} ns */
    x(ns) {
        return LEFT_PX + (ns / this.endNs) * (this.host.clientWidth - LEFT_PX - RIGHT_PX);
    }

    /** @param {number} bytes */
    y(bytes) {
        return TOP_PX + (1 - bytes / this.mostBytes) * (this.host.clientHeight - TOP_PX - BOTTOM_PX);
    }

    /** @param {State} state @param {Timeline['part']} part @param {number} peakBytes the metric's total */
    show(state, part, peakBytes) {
        const { facts } = this,
            ns = chosenHeap(facts, state).peakNs;
        this.state = state;
        this.part = part;
        // The peaks of several processes add up to a height that the curve never had.
        const isSum = chosenProcesses(facts, state).length > 1 && !state.pid && state.heap === facts.heap;
        const slice = facts.timeline.find((point) => point.ns >= ns);
        this.peak = { ns, bytes: isSum ? (slice?.heapMax ?? 0) : peakBytes };
        this.redraw();
    }

    redraw() {
        const { state, update } = this,
            context = this.canvas.getContext('2d');
        if (!this.host.clientWidth || !context) return;
        this.draw();
        const peak = {
            id: 'mark-peak',
            text: 'peak',
            x: this.x(this.peak.ns),
            chosen: state.metric === 'peak',
        };
        const marks = this.marks.map(({ name, ns, at }, i) => {
            const choose = at < 0 ? undefined : () => update({ metric: 'retained', ...WHOLE_RUN, at });
            return { id: `mark-${i}`, text: name, x: this.x(ns), chosen: at >= 0 && at === state.at, choose };
        });
        const labels = [{ ...peak, choose: () => update({ metric: 'peak' }) }, ...marks];
        placeLabels(this.labels, labels, (text) => context.measureText(text).width);
    }

    draw() {
        if (!this.host.clientWidth) return;
        const { timeline, moments } = this.facts,
            { part } = this;
        const rss = this.showRss ? timeline.filter((point) => point.rss > 0) : [];
        const most = timeline.map((point) => [point.ns, point.heapMax]),
            held = timeline.map((point) => [point.ns, point.heap]),
            resident = rss.map((point) => [point.ns, point.rss]);
        const partial = part
            ? moments.map(({ ns }, i) => [ns, i < moments.length - 1 ? part.bytes[i] : part.lastBytes])
            : [];
        this.mostBytes = Math.max(
            1,
            this.peak.bytes,
            ...[...most, ...resident, ...partial].map(([, bytes]) => bytes),
        );
        const context = freshContext(this.canvas, this.host.clientWidth, this.host.clientHeight);
        context.font = `11px ${themed('prose')}`;
        this.drawAxes(context);
        this.drawCurve(context, 'heap', 0.12, false, most);
        this.drawCurve(context, 'heap', 0.16, true, held);
        this.drawCurve(context, 'rss', 0, true, resident);
        this.drawCurve(context, 'part', 0.2, true, partial);
        this.drawChoice(context);
        this.drawMarks(context);
        this.describe();
    }

    /** @param {CanvasRenderingContext2D} context */
    drawAxes(context) {
        const right = this.x(this.endNs),
            mostLines = Math.min((this.y(0) - TOP_PX) / LEAST_LINE_GAP_PX, 4.5),
            byteStep = 2 ** Math.max(0, Math.ceil(Math.log2(this.mostBytes / mostLines)));
        context.textAlign = 'right';
        for (let bytes = 0; bytes <= this.mostBytes; bytes += byteStep) {
            context.fillStyle = themed('rule');
            context.fillRect(LEFT_PX, Math.round(this.y(bytes)), right - LEFT_PX, 1);
            context.fillStyle = themed('dim');
            context.fillText(formatBytes(bytes).replace('.0', ''), LEFT_PX - 7, this.y(bytes));
        }
        context.textAlign = 'center';
        const timeStep = roundStep((this.endNs * 90) / Math.max(right - LEFT_PX, 90));
        for (let ns = 0; this.x(ns) < right - 14; ns += timeStep)
            context.fillText(formatTime(ns), this.x(ns), this.y(0) + 11);
    }

    /** @param {CanvasRenderingContext2D} context @param {string} colour @param {number} opacity of the area
     * @param {boolean} stroked @param {number[][]} points times and bytes */
    drawCurve(context, colour, opacity, stroked, points) {
        if (!points.length) return;
        context.strokeStyle = context.fillStyle = themed(colour);
        context.lineWidth = 1.5;
        context.lineJoin = 'round';
        context.beginPath();
        if (opacity) context.moveTo(this.x(0), this.y(0));
        for (const [ns, bytes] of points) context.lineTo(this.x(ns), this.y(bytes));
        if (stroked) context.stroke();
        context.lineTo(this.x(points[points.length - 1][0]), this.y(0));
        context.globalAlpha = opacity;
        context.fill();
        context.globalAlpha = 1;
    }

    /** @param {CanvasRenderingContext2D} context */
    drawChoice(context) {
        const { at, since, until } = this.dragging ? this.draggedTo(this.pointerX) : this.state;
        const { moments } = this.facts,
            height = this.y(0) - TOP_PX + 4;
        /** @param {number} ns @param {number} width */
        const line = (ns, width) =>
            context.fillRect(Math.round(this.x(ns) - width / 2), TOP_PX - 4, width, height);
        context.fillStyle = themed('dim');
        if (this.hovered >= 0) line(moments[this.hovered].ns, 1);
        context.fillStyle = themed('accent');
        if (at >= 0) line(moments[at].ns, 2);
        if (this.state.metric === 'peak') line(this.peak.ns, 2);
        for (const { ns } of chosenSnapshots(this.facts, this.state)) line(ns, 2);
        if (since < 0 && until < 0) return;
        const from = moments[since]?.ns ?? 0,
            to = moments[until]?.ns ?? this.endNs;
        line(from, 1);
        line(to, 1);
        context.globalAlpha = 0.16;
        context.fillRect(this.x(from), TOP_PX - 4, this.x(to) - this.x(from), height);
        context.globalAlpha = 1;
    }

    /** @param {CanvasRenderingContext2D} context */
    drawMarks(context) {
        context.fillStyle = themed('heap');
        context.beginPath();
        context.arc(this.x(this.peak.ns), this.y(this.peak.bytes), 3.5, 0, 2 * Math.PI);
        context.fill();
        context.fillStyle = themed('dim');
        for (const x of new Set(this.facts.marks.map(({ ns }) => Math.round(this.x(ns)))))
            for (let y = TOP_PX - 3; y < this.y(0); y += 4) context.fillRect(x, y, 1, 2);
    }

    /** The legend, with the figures that a click on the moment under the mouse would give. */
    describe() {
        const { data, facts, part, hovered } = this,
            ns = facts.moments[hovered]?.ns;
        const all = { heap: facts.heap, pid: 0 };
        if (hovered >= 0) this.whole ??= retainedOverTime(data, all, chosenRows(data, all));
        /** @param {string} name @param {number | undefined} bytes */
        const reading = (name, bytes) => (bytes === undefined ? name : `${name} ${formatBytes(bytes)}`);
        const rss = facts.timeline.findLast((point) => point.ns <= ns)?.rss;
        const toggleRss = () => {
            this.showRss = !this.showRss;
            this.draw();
        };
        const toggle = button(reading('RSS', rss || undefined), toggleRss, {
            id: 'rss',
            className: 'key rss',
            title: 'Show or hide RSS',
            ariaPressed: String(this.showRss),
        });
        const time = hovered === facts.moments.length - 1 ? 'the end' : formatTime(ns ?? 0);
        const when = `At ${[...marksAt(facts, hovered), time].join(', ')}`;
        const readings = [
            span('dim', hovered < 0 ? 'Drag for a window, click for a moment' : when),
            part !== null && span('key part', reading(part.name, part.bytes[hovered])),
            span('key heap', reading(facts.heaps[facts.heap].name, this.whole?.bytes[hovered])),
            this.hasRss && toggle,
        ];
        keepingFocus(
            () => fill(byId('readings'), ...readings),
            () => this.host.focus(),
        );
    }
}
