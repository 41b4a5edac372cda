// Streamlit adds a history entry whenever a page writes its settings into the URL, and the page
// writes them again on arrival, which would trap the Back button. Keep one entry for each page.
if (!Object.hasOwn(history, "pushState")) {
  // It also empties the URL on leaving a page, so note the URL at the click that leaves.
  let clicked;
  addEventListener("click", () => (clicked = new URL(location)), true);
  history.pushState = (state, title, url) => {
    const here = (other) => new URL(other, location).pathname === location.pathname;
    if (here(url)) return history.replaceState(state, title, url);
    if (clicked && here(clicked)) history.replaceState(history.state, "", clicked);
    History.prototype.pushState.call(history, state, title, url);
  };
}
