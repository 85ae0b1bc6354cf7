/** How much of something is used. */
interface GaugeProps {
  label: string;
  used: number;
  limit: number | null;
  spell: (amount: number) => string;
}

export function Gauge({ label, used, limit, spell }: GaugeProps) {
  const share = limit ? Math.min(1, used / limit) : Number(limit === 0);
  const text = limit === null ? `${spell(used)}, no limit` : `${spell(used)} of ${spell(limit)}`;
  const tone = share >= 0.95 ? "bad" : share >= 0.8 ? "warn" : "info";
  return (
    <div class="gauge">
      <span>{label}</span>
      <span class="muted">{text}</span>
      {limit !== null && (
        <div
          class={`track ${tone}`}
          role="meter"
          aria-label={label}
          aria-valuenow={Math.round(share * 100)}
          aria-valuetext={text}
        >
          <div style={{ width: `${share * 100}%` }} />
        </div>
      )}
    </div>
  );
}
