// Streamlit adds a history entry whenever a page writes its settings into the URL, and the page
// writes them again on arrival, which would trap the Back button. Keep one entry for each page.
history.pushState = (state, title, url) => {
  const samePage = new URL(url, location).pathname === location.pathname;
  History.prototype[samePage ? "replaceState" : "pushState"].call(history, state, title, url);
};
