"""What Chromium finds wrong with a report's layout."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

HIDDEN = """() => {
    document.querySelectorAll("details").forEach(fold => fold.open = true);
    const page = document.documentElement, faults = page.scrollWidth > page.clientWidth ? ["the page scrolls"] : [];
    for (const table of document.querySelectorAll("table")) {
        const room = table.parentElement.getBoundingClientRect().right + 1, stacked = !table.tHead.offsetHeight;
        for (const cell of table.querySelectorAll("td:not(:empty), th")) {
            const named = !stacked || cell.tagName == "TH" || /".+"/.test(getComputedStyle(cell, "::before").content);
            if (cell.getBoundingClientRect().right > room || cell.scrollWidth > cell.clientWidth + 1 || !named)
                faults.push(`${table.caption.innerText}: ${cell.innerText}`);
        }
    }
    return faults;
}"""
# An image's text cannot be measured, so each is drawn again in place, at the same width.
LABELS = """() => [...document.images].flatMap(image => {
    const source = new TextDecoder().decode(Uint8Array.from(atob(image.src.split(",")[1]), c => c.charCodeAt(0)));
    const svg = document.adoptNode(new DOMParser().parseFromString(source, "image/svg+xml").documentElement);
    svg.querySelectorAll("style").forEach(style => style.remove());
    Object.assign(svg.style, {width: `${image.width}px`, height: `${image.height}px`});
    image.after(svg);
    const frame = svg.getBoundingClientRect(), faults = [], seen = [];
    for (const text of svg.querySelectorAll("text")) {
        const box = text.getBoundingClientRect();
        const say = fault => faults.push(`${image.alt}: ${text.textContent} ${fault}`);
        const size = parseFloat(getComputedStyle(text).fontSize) * frame.width / svg.viewBox.baseVal.width;
        if (box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 1
            || box.bottom > frame.bottom + 1) say("is clipped");
        if (size < 10) say(`is ${size} px`);
        for (const [other, name] of seen)
            if (Math.min(box.right, other.right) - Math.max(box.left, other.left) > 0.25 * size
                && Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top) > 0.25 * size)
                say(`covers ${name}`);
        seen.push([box, text.textContent]);
    }
    svg.remove();
    return seen.length ? faults : [`${image.alt} has no text`];
})"""


@contextmanager
def chromium_page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        page = browser.new_page()
        page.set_default_timeout(240_000)
        yield page


def faults_of(page, report):
    """On a phone, on a laptop, and at the width of the text on A4 paper."""
    found = []
    page.goto(report.as_uri())
    for media, width in (("screen", 390), ("screen", 1280), ("print", 680)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        found += [f"{width} px: {fault}" for script in (HIDDEN, LABELS) for fault in page.evaluate(script)]
    return found
