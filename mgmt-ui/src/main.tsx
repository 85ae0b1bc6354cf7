import { render } from "preact";
import { Shell } from "./shell/shell";
import { SignIn } from "./shell/sign-in";
import { useStore } from "./state/store";
import { applyTheme } from "./state/theme";
import { token } from "./state/token";
import "./styles/index.css";
import { revealEverywhere } from "./text/visible";

function Console() {
  const { secret, whyNone } = useStore(token);
  return secret === null ? <SignIn why={whyNone} /> : <Shell />;
}

revealEverywhere();
applyTheme();
render(<Console />, document.body);
