// The flow, thinned to as many arrows as the screen has room for.

const ARROW_SPACING = 36;

/** One arrow for each patch of the screen: the mean of the flow there. */
export function flowArrows(marks, flow) {
  const patch = ({ x, y }) => `${Math.floor(x / ARROW_SPACING)} ${Math.floor(y / ARROW_SPACING)}`;
  const patches = d3
    .group(
      marks.filter((mark) => flow.has(mark.location)),
      patch,
    )
    .values();
  const means = [...patches].map((members) => {
    const [x, y] = ["x", "y"].map((axis) => d3.mean(members, (mark) => mark[axis]));
    const [east, north] = ["east", "north"].map((way) =>
      d3.mean(members, (mark) => flow.get(mark.location)[way]),
    );
    return { x, y, angle: Math.atan2(-north, east), strength: Math.hypot(east, north) };
  });
  const strong = d3.quantile(means, 0.8, (arrow) => arrow.strength);
  const path = new Path2D();
  for (const { x, y, angle, strength } of means.filter((arrow) => arrow.strength > strong / 10)) {
    const half = 4 + 8 * Math.min(1, strength / strong);
    const from = ([x, y], turn, length) => [
      x + length * Math.cos(angle + turn),
      y + length * Math.sin(angle + turn),
    ];
    const head = from([x, y], 0, half);
    path.moveTo(...from([x, y], 0, -half));
    path.lineTo(...head);
    path.moveTo(...from(head, 2.6, 5));
    path.lineTo(...head);
    path.lineTo(...from(head, -2.6, 5));
  }
  return path;
}
