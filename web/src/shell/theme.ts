export type Theme = "system" | "light" | "dark";

export function applyTheme(theme?: Theme) {
  if (theme) localStorage.setItem("theme", theme);
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "system";
}
