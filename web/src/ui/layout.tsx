import { useEffect, useState, type ComponentProps, type CSSProperties, type ReactNode } from "react";
import { Link, useLocation } from "wouter";

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · Roost`;
  }, [title]);
}

type PageProps = { title: string; description?: ReactNode; actions?: ReactNode; narrow?: boolean; children: ReactNode };

export function Page({ title, description, actions, narrow, children }: PageProps) {
  useTitle(title);
  return (
    <div className={`page stack ${narrow ? "narrow" : ""}`}>
      <header className="row wrap">
        <div className="grow stack tight">
          <h1>{title}</h1>
          {description && <p className="muted">{description}</p>}
        </div>
        {actions}
      </header>
      {children}
    </div>
  );
}

/** A link with aria-current if the location equals href or, with matchPrefix, is under href. */
export function NavLink({
  href,
  matchPrefix,
  ...rest
}: Omit<ComponentProps<"a">, "ref"> & { href: string; matchPrefix?: boolean }) {
  const [location] = useLocation();
  const isActive = location === href || (matchPrefix && location.startsWith(`${href}/`));
  return <Link href={href} aria-current={isActive ? "page" : undefined} {...rest} />;
}

/** Shows the image src, or else the initial of name on a color derived from name. */
export function Avatar({ name, src, size = 2.4 }: { name: string; src?: string; size?: number }) {
  const [failedSrc, setFailedSrc] = useState<string>();
  const letters = [...name];
  const hue = letters.reduce((sum, letter) => (sum * 31 + (letter.codePointAt(0) ?? 0)) % 360, 0);
  const style = { "--size": `${size}rem`, "--hue": hue } as CSSProperties;
  if (src && src !== failedSrc)
    return <img className="avatar" style={style} src={src} alt="" onError={() => setFailedSrc(src)} />;
  const initial = letters.find((letter) => /[\p{L}\p{N}]/u.test(letter))?.toUpperCase() ?? "·";
  return <span className="avatar" style={style} data-initial={initial} aria-hidden />;
}
