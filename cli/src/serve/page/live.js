// Keeps a page up to date. The page's own script follows this one, and listens on `document` for
// `fetched`, with the new page before it is shown, and `updated`.
{
  const PERIOD = 3000;
  const THUMBNAIL_WIDTH = 320;
  const THUMBNAIL_PERIOD = 30_000;
  const loads = new WeakMap();

  /** Makes `node` like `fresh` in place, so that focus, scrolling and pictures are kept. */
  const morph = (node, fresh) => {
    if (!(node instanceof Element)) {
      if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
      return;
    }
    if (node instanceof HTMLImageElement || node.isEqualNode(fresh)) return;
    for (const name of node.getAttributeNames()) {
      if (!fresh.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) node.setAttribute(name, value);
    const keyed = new Map([...node.children].map((child) => [child.dataset.key, child]));
    let next = node.firstChild;
    for (const child of [...fresh.childNodes]) {
      const key = child.dataset?.key;
      const isNext = next?.nodeName === child.nodeName && next.dataset?.key === key;
      const match = isNext ? next : key && keyed.get(key);
      if (isNext) next = next.nextSibling;
      else node.insertBefore(match || child, next);
      if (match) morph(match, child);
    }
    while (next?.nextSibling) next.nextSibling.remove();
    next?.remove();
  };

  const localiseTimes = (page) => {
    for (const element of page.querySelectorAll("time")) {
      const time = new Date(element.dateTime);
      const day = time.toDateString() === new Date().toDateString() ? {} : { day: "numeric", month: "short" };
      element.textContent = time.toLocaleString("en-GB", { ...day, hour: "2-digit", minute: "2-digit" });
    }
  };

  // The server draws each picture on request, so only those in view are asked for.
  const loadPictures = () => {
    for (const image of document.querySelectorAll("img")) {
      const box = image.getBoundingClientRect();
      const isInView = box.width > 0 && box.bottom > 0 && box.top < innerHeight;
      const width = THUMBNAIL_WIDTH * Math.ceil((box.width * Math.min(devicePixelRatio, 2)) / THUMBNAIL_WIDTH);
      const last = loads.get(image);
      const period = width > THUMBNAIL_WIDTH ? PERIOD / 2 : THUMBNAIL_PERIOD;
      if (isInView && image.complete && (last?.width !== width || Date.now() - last.time > period)) {
        loads.set(image, { width, time: Date.now() });
        image.src = `${image.dataset.src}?width=${width}&time=${Date.now()}`;
      }
    }
  };

  const refresh = async () => {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(4 * PERIOD) });
    if (response.status === 404 && document.querySelector("#camera")) location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    localiseTimes(page);
    document.dispatchEvent(new CustomEvent("fetched", { detail: page }));
    for (const part of document.querySelectorAll("[data-live]")) morph(part, page.getElementById(part.id));
    document.dispatchEvent(new Event("updated"));
  };

  const keepRefreshing = async () => {
    if (!document.hidden) {
      document.getElementById("lost").hidden = await refresh().then(() => true, () => false);
    }
    setTimeout(keepRefreshing, PERIOD);
  };

  localiseTimes(document);
  document.addEventListener("updated", loadPictures);
  addEventListener("scrollend", loadPictures);
  requestAnimationFrame(loadPictures);
  setTimeout(keepRefreshing, PERIOD);
}
