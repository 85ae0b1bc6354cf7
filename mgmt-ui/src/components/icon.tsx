const STROKES = {
  overview: "M2 13h12M3 10l3-4 3 2.5L13 3",
  sandboxes: "M8 1.8l5.5 3v6.4l-5.5 3-5.5-3V4.8zM2.5 4.8L8 8l5.5-3.2M8 8v6.2",
  events: "M2.5 4h11M2.5 8h11M2.5 12h7",
  incidents: "M8 2l6.2 11H1.8zM8 6.5v3M8 11.2v.1",
  approvals: "M8 14A6 6 0 108 2a6 6 0 000 12zM5.5 8.2l1.8 1.8 3.3-3.8",
  policies: "M8 1.8l5.2 1.9v4c0 3-2.1 5.3-5.2 6.5-3.1-1.2-5.2-3.5-5.2-6.5v-4z",
  credentials: "M5.2 13.8a3 3 0 100-6 3 3 0 000 6zM7.4 8.6L13.5 2.5M11.5 4.5l2 2M9.6 6.4L11 7.8",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 015 0v2",
  download: "M8 2.5V10M4.8 7L8 10.2 11.2 7M3 13.2h10",
  theme: "M8 14A6 6 0 108 2a6 6 0 000 12zM8 2v12M8 5h4.5M8 8h6M8 11h4.5",
  leave: "M6.5 2.5H3v11h3.5M7 8h7M11.3 5.3L14 8l-2.7 2.7",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M5 3l8 5-8 5z",
  unfold: "M6 4l4 4-4 4",
};

export type IconName = keyof typeof STROKES;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={STROKES[name]} />
    </svg>
  );
}
