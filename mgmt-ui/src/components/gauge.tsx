/** How much of something is used. */
interface GaugeProps {
  label: string;
  used: number;
  /** Not used, but lost in crashes. It counts towards the limit. */
  forfeited?: number;
  /** Held for calls that are open. It counts towards the limit. */
  reserved?: number;
  limit: number | null;
  format: (amount: number) => string;
}

export function Gauge({ label, used, forfeited = 0, reserved = 0, limit, format }: GaugeProps) {
  const share = limit ? Math.min(1, (used + forfeited + reserved) / limit) : Number(limit === 0);
  const use = limit === null ? `${format(used)}, no limit` : `${format(used)} of ${format(limit)}`;
  const text = [
    use,
    forfeited > 0 && `${format(forfeited)} forfeited in crashes`,
    reserved > 0 && `${format(reserved)} reserved`,
  ]
    .filter(Boolean)
    .join(", and ");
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
