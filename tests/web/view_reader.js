// Reads all the figures of a view at once, since each round trip to a browser is slow.

/** Runs in the page. With `across`, from 0 to 1, it also points at each graph's layers that far across. */
export function readView(across) {
    const LAYER_PX = 19,
        MOST_LAYERS = 6;
    const one = (selector) => document.querySelector(selector);
    const all = (selector) =>
        [...document.querySelectorAll(selector)].filter((node) => node.checkVisibility());
    const figure = (selector) =>
        one(selector) && { text: one(selector).textContent, title: one(selector).title };
    const crumbs = all('#crumbs button').map((crumb) => crumb.textContent),
        { view } = document.body.dataset;

    const boxesOf = (scroller) => {
        const wing = scroller.closest('#callers') ? 'callers' : 'callees',
            graph = { butterfly: wing, holders: 'flames' }[view] ?? view;
        const { left, top, bottom } = scroller.getBoundingClientRect();
        const boxes = [],
            path = crumbs.slice(0, -1),
            first = Math.min(path.length, 2);
        for (let layer = first; layer < first + MOST_LAYERS && !scroller.scrollTop; layer++) {
            const distance = (layer + 0.5) * LAYER_PX,
                clientY = scroller.matches('.upward') ? bottom - distance : top + distance;
            const clientX = left + across * (scroller.clientWidth - 1);
            scroller.dispatchEvent(new PointerEvent('pointermove', { clientX, clientY }));
            if (one('#tooltip').hidden) break;
            path.push(one('#tooltip .name').textContent);
            const lines = all('#tooltip .figures')[0].childNodes;
            const cells = [...lines].map((line) => [...line.children].map((cell) => cell.textContent));
            boxes.push({
                graph,
                path: [...path],
                figures: Object.fromEntries(cells.map(([title, ...rest]) => [title, rest])),
            });
        }
        scroller.dispatchEvent(new PointerEvent('pointerleave'));
        return boxes;
    };
    // A butterfly's crumbs are those of one wing only.
    const canPoint = across !== undefined && (view !== 'butterfly' || !location.hash.includes('zoom'));
    return {
        hash: location.hash,
        command: one('#equivalent').textContent,
        caption: one('#caption').textContent,
        isNarrowed: all('#clear-stack, #clear-under').length > 0,
        count: one('#count-true').ariaPressed === 'true',
        total: figure('#total'),
        blocks: figure('#blocks'),
        change: figure('#change'),
        interval: figure('#interval'),
        badges: all('#details .badge').map((badge) => badge.textContent),
        notes: all('#notes span').map((note) => note.textContent),
        // No command prints the stacks and functions of holders: holders.test.js checks those.
        functions: (view === 'holders' ? [] : all('#functions tr')).map(({ cells }) => [
            cells[2].textContent,
            cells[0].title,
            cells[1].title,
        ]),
        lines: all('#lines tbody tr').map(({ cells }) => [
            cells[3].firstChild.title,
            cells[3].firstChild.lastChild.textContent,
            cells[0].title,
            cells[2].textContent,
        ]),
        boxes: canPoint ? all(':not(#stacks) > .scroller').flatMap(boxesOf) : [],
    };
}
