import { Icon } from "../parts/icon";
import { Ago } from "../parts/values";
import { useGateway } from "../state/gateway";
import { link, useRoute } from "../state/route";
import { useStore } from "../state/store";
import { isDark, switchTheme } from "../state/theme";
import { signOut } from "../state/token";
import { capital, count } from "../text/format";
import { LockDown } from "./lockdown";
import { SECTIONS } from "./sections";

function Navigation() {
  const { counts } = useGateway().overview;
  const current = useRoute().section || "overview";
  const waiting = new Map([
    ["incidents", { amount: counts.open_incidents, tone: "bad", word: "open" }],
    ["approvals", { amount: counts.pending_approvals, tone: "warn", word: "waiting" }],
  ]);
  return (
    <nav aria-label="Sections">
      {SECTIONS.map(({ name }) => {
        const work = waiting.get(name);
        return (
          <a key={name} href={link(name)} aria-current={name === current && "page"}>
            <Icon name={name} />
            {capital(name)}
            {work && work.amount > 0 && (
              <span class={`badge ${work.tone}`}>
                {count(work.amount)}
                <span class="unseen"> {work.word}</span>
              </span>
            )}
          </a>
        );
      })}
    </nav>
  );
}

export function Sidebar({ isLost }: { isLost: boolean }) {
  const { session, overview } = useGateway();
  const otherTheme = useStore(isDark) ? "Light theme" : "Dark theme";
  return (
    <header class="sidebar">
      <div class="brand">
        <img src="icon.svg" alt="" />
        <div>
          Sallyport
          <small class={`key ${isLost ? "bad" : "good"}`}>
            {overview.status.name} · {isLost ? "lost" : "live"}
          </small>
        </div>
      </div>
      <Navigation />
      <div class="lever">
        <LockDown />
      </div>
      <div class="account">
        <div>
          {session.name}
          <small>
            {capital(session.role)}
            {session.expires_at && (
              <>
                , ends <Ago at={session.expires_at} />
              </>
            )}
          </small>
        </div>
        <button class="quiet" title={otherTheme} aria-label={otherTheme} onClick={switchTheme}>
          <Icon name="theme" />
        </button>
        <button class="quiet" title="Sign out" aria-label="Sign out" onClick={() => signOut()}>
          <Icon name="leave" />
        </button>
      </div>
    </header>
  );
}
