const PERIOD = 5000;

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(2 * PERIOD) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const site = document.importNode(page.getElementById("site"), true);
  // Loaded beforehand, so that nothing flickers.
  await Promise.allSettled([...site.querySelectorAll("img")].map((image) => image.decode()));
  document.getElementById("site").replaceWith(site);
}

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, PERIOD));
  if (!document.hidden) {
    document.getElementById("lost").hidden = await refresh().then(() => true, () => false);
  }
}
