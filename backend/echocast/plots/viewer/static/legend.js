// A colour scale's legend.

function cssColour(scale, code) {
  const [red, green, blue, alpha] = scale.table.slice(code * 4, code * 4 + 4);
  return `rgb(${red} ${green} ${blue} / ${alpha / 255})`;
}

function legendOf(scale) {
  const legend = element("div", "legend");
  legend.append(element("b", "", scale.label), ...(scale.categorical ? swatches : bar)(scale));
  return legend;
}

function swatches(scale) {
  return scale.ticks.map(([code, name]) => {
    const [entry, swatch] = [element("span", "", name), element("i")];
    swatch.style.background = cssColour(scale, code);
    entry.prepend(swatch);
    return entry;
  });
}

function bar(scale) {
  const [first, last] = scale.shown;
  const strip = element("div", "bar");
  const colours = Array.from({ length: last - first + 1 }, (_, i) => cssColour(scale, first + i));
  strip.style.background = `linear-gradient(to right, ${colours})`;
  for (const [code, name] of scale.ticks) {
    const tick = element("span", "", name);
    tick.style.left = `${(100 * (code - first)) / (last - first)}%`;
    strip.append(tick);
  }
  return [strip];
}
