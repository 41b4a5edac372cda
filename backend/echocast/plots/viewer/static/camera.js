// What part of the grid all panels show. Grid x runs east and y south, in pixels of the full
// grid from its outer north-west corner; screen positions are CSS pixels within a panel.

const EARTH_RADIUS_KM = 6371;
const LARGEST_PIXEL = 48;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

class Camera {
  constructor(animation) {
    this.place = animation.place;
    this.map = animation.map;
    this.size = animation.size;
    const [across, down] = animation.map.pixel_km ?? [1, 1];
    const [left, top, right, bottom] = animation.map.extent;
    this.span = [right - left, bottom - top];
    this.aspect = (this.span[0] * across) / (this.span[1] * down);
    this.screen = [1, 1];
    this.fit();
  }

  fit() {
    this.zoom = 1;
    this.corner = this.map.extent.slice(0, 2);
  }

  /** Screen pixels for each grid pixel, across and down. */
  get scale() {
    return this.screen.map((side, axis) => (side * this.zoom) / this.span[axis]);
  }

  toScreen(x, y) {
    const [across, down] = this.scale;
    return [(x - this.corner[0]) * across, (y - this.corner[1]) * down];
  }

  toGrid(spot) {
    return this.scale.map((scale, axis) => this.corner[axis] + spot[axis] / scale);
  }

  /** The (x, y) index of the pixel at a screen position. */
  pixelAt(spot) {
    return this.toGrid(spot).map((at, axis) => clamp(Math.floor(at), 0, this.size[axis] - 1));
  }

  /** Bring a grid position to a screen position, as far as the map's edges allow. */
  hold(position, spot) {
    this.corner = this.scale.map((scale, axis) => {
      const first = this.map.extent[axis];
      const last = first + this.span[axis] * (1 - 1 / this.zoom);
      return clamp(position[axis] - spot[axis] / scale, first, last);
    });
  }

  zoomBy(factor, spot = this.screen.map((side) => side / 2)) {
    const position = this.toGrid(spot);
    const most = Math.max((LARGEST_PIXEL * this.span[0]) / this.screen[0], 1);
    this.zoom = clamp(this.zoom * factor, 1, most);
    this.hold(position, spot);
  }

  lonLat(x, y) {
    const cells = this.map.lon.length - 1;
    const [u, v] = [(x / this.size[0]) * cells, (y / this.size[1]) * cells];
    const [i, j] = [u, v].map((at) => clamp(Math.floor(at), 0, cells - 1));
    const along = (row) => row[i] + (row[i + 1] - row[i]) * (u - i);
    return [this.map.lon, this.map.lat].map(
      (mesh) => along(mesh[j]) + (along(mesh[j + 1]) - along(mesh[j])) * (v - j),
    );
  }

  /** A pixel's true (width, height) in km here: projections stretch it from place to place. */
  pixelKm(x, y) {
    if (!this.map.placed) return this.map.pixel_km;
    const [lon, lat] = this.lonLat(x, y);
    const radians = Math.PI / 180;
    return [this.lonLat(x + 1, y), this.lonLat(x, y + 1)].map(([nextLon, nextLat]) => {
      const east = (nextLon - lon) * Math.cos(lat * radians);
      return Math.hypot(east, nextLat - lat) * radians * EARTH_RADIUS_KM;
    });
  }

  /** Where the centre of a pixel lies, in words. */
  describe([column, row]) {
    const [x, y] = [column + 0.5, row + 0.5];
    const pixel = `row ${row}, column ${column}`;
    if (this.map.placed) {
      const [lon, lat] = this.lonLat(x, y);
      const degrees = (value, signs) => `${Math.abs(value).toFixed(3)}°${signs[+(value < 0)]}`;
      return `${degrees(((lon + 540) % 360) - 180, "EW")} ${degrees(lat, "NS")} · ${pixel}`;
    }
    if (!this.map.pixel_km) return pixel;
    const [east, north] = [x * this.map.pixel_km[0], (this.size[1] - y) * this.map.pixel_km[1]];
    return `${east.toFixed(1)} km east, ${north.toFixed(1)} km north · ${pixel}`;
  }
}
