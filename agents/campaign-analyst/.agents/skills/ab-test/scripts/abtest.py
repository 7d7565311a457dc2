"""Compare conversion rates, or size a test. Two-sided, at 95% confidence over all comparisons with the control."""

import argparse
from math import ceil, hypot, sqrt
from statistics import NormalDist

NORMAL = NormalDist()
ALPHA, POWER = 0.05, 0.80
SPLIT_ALPHA = 0.001  # strict, because this alarm discards the whole test
MIN_OUTCOMES = 10  # of each kind in each arm, for the normal approximation


def arm(text):
    conversions, visitors = map(int, text.split("/"))
    if visitors < 1 or not 0 <= conversions <= visitors:
        raise ValueError(text)
    return conversions, visitors


def critical(arms):
    """The z value, with Bonferroni's correction for comparing each variant with the control."""
    return NORMAL.inv_cdf(1 - ALPHA / 2 / (arms - 1))


def wilson(conversions, visitors, z):
    """A rate, and the distances from it down and up to the ends of its Wilson interval."""
    rate = conversions / visitors
    centre = (conversions + z * z / 2) / (visitors + z * z)
    half = z * sqrt(visitors * rate * (1 - rate) + z * z / 4) / (visitors + z * z)
    return rate, rate - (centre - half), centre + half - rate


def is_uneven(arms, split):
    total = sum(visitors for _, visitors in arms)
    for (_, visitors), weight in zip(arms, split):
        share = weight / sum(split)
        z = abs(visitors - total * share) / sqrt(total * share * (1 - share))
        if 2 * NORMAL.cdf(-z) < SPLIT_ALPHA:
            return True
    return False


def compare(arms, split):
    uneven = is_uneven(arms, split)
    if uneven:
        print("UNEVEN SPLIT: the arms' sizes are too far from the intended split to be chance.")
    z = critical(len(arms))
    base, base_down, base_up = wilson(*arms[0], z)
    print(f"control: {base:.2%} of {arms[0][1]}")
    for number, variant in enumerate(arms[1:], 1):
        rate, down, up = wilson(*variant, z)
        change = rate - base
        low, high = change - hypot(down, base_up), change + hypot(up, base_down)  # Newcombe's interval
        if uneven:
            verdict = "no verdict"
        elif any(min(yes, n - yes) < MIN_OUTCOMES for yes, n in (arms[0], variant)):
            verdict = "too few outcomes to judge"
        else:
            verdict = "better" if low > 0 else "worse" if high < 0 else "inconclusive"
        lift = f", lift {change / base:+.1%}" if base else ""
        print(f"variant {number}: {rate:.2%} of {variant[1]}{lift}, "
              f"{change * 100:+.2f} points ({low * 100:+.2f} to {high * 100:+.2f}): {verdict}")


def plan(base, target, arms):
    mean = (base + target) / 2
    chance = critical(arms) * sqrt(2 * mean * (1 - mean))
    power = NORMAL.inv_cdf(POWER) * sqrt(base * (1 - base) + target * (1 - target))
    each = ceil(((chance + power) / (target - base)) ** 2)
    print(f"{each} visitors an arm, {each * arms} in all, to detect {base:.2%} -> {target:.2%} with {POWER:.0%} power")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    comparing = commands.add_parser("compare")
    comparing.add_argument("arms", nargs="+", type=arm, metavar="CONVERSIONS/VISITORS")
    comparing.add_argument("--split", nargs="+", type=float, help="each arm's intended share; even by default")
    planning = commands.add_parser("plan")
    planning.add_argument("--rate", type=float, required=True, help="today's conversion rate, in percent")
    planning.add_argument("--lift", type=float, required=True, help="the relative change to detect, in percent")
    planning.add_argument("--arms", type=int, default=2)
    args = parser.parse_args()

    if args.command == "compare":
        split = args.split or [1] * len(args.arms)
        if len(args.arms) < 2 or len(split) != len(args.arms) or not all(share > 0 for share in split):
            parser.error("give two or more arms, and with --split a positive share for each")
        compare(args.arms, split)
    else:
        base = args.rate / 100
        target = base * (1 + args.lift / 100)
        if not (0 < base < 1 and 0 < target < 1) or base == target or args.arms < 2:
            parser.error("the rates before and after the lift must differ and lie within 0-100%, with two or more arms")
        plan(base, target, args.arms)


if __name__ == "__main__":
    main()
