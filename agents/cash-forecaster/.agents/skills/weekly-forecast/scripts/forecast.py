"""Print a weekly cash forecast, as Markdown, from a CSV of date,label,amount,repeat,until."""

import argparse
import calendar
import csv
import re
import sys
from datetime import date, timedelta
from decimal import Decimal
from itertools import count

DAYS = {"weekly": 7, "fortnightly": 14}
MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}


def money(text):
    if not re.fullmatch(r"[+-]?\d+(\.\d{1,2})?", text):
        raise ValueError(f"{text!r} is not an amount such as -1250.50")
    return Decimal(text)


def nth(first, repeat, n):
    """Counts from the first date, so that the 31st comes back after a short month."""
    if repeat in DAYS:
        return first + timedelta(days=n * DAYS[repeat])
    year, month = divmod(first.year * 12 + first.month - 1 + n * MONTHS[repeat], 12)
    return date(year, month + 1, min(first.day, calendar.monthrange(year, month + 1)[1]))


def days_of(row, start, end):
    first, repeat = date.fromisoformat(row["date"]), row.get("repeat", "").lower()
    if not repeat:
        if first < start:
            raise ValueError(f"{first} is before the start; give the day it is now expected, or remove it if paid")
        return [first]
    if repeat not in DAYS and repeat not in MONTHS:
        raise ValueError(f"repeat is {repeat!r}, not one of {', '.join([*DAYS, *MONTHS])}")
    last = min(end, date.fromisoformat(row["until"])) if row.get("until") else end
    days = []
    for n in count():
        day = nth(first, repeat, n)
        if day > last:
            return days
        if day >= start:
            days.append(day)


def read_flows(path, start, end, late):
    """Returns (day, amount) pairs in order, with each day's payments before its receipts."""
    flows = []
    with open(path, newline="", encoding="utf-8-sig") as file:
        rows = csv.DictReader(file, restval="")
        if not {"date", "amount"} <= set(rows.fieldnames or []) <= {"date", "label", "amount", "repeat", "until"}:
            raise ValueError("the first line must be date,label,amount,repeat,until")
        for row in rows:
            try:
                if None in row:
                    raise ValueError("too many columns; is there a comma in the label or the amount?")
                row = {column: value.strip() for column, value in row.items()}
                amount = money(row["amount"])
                delay = timedelta(days=late if amount > 0 else 0)
                flows += [(day + delay, amount) for day in days_of(row, start, end)]
            except ValueError as error:
                raise ValueError(f"line {rows.line_num}: {error}") from None
    return sorted(flows)


def report(flows, start, weeks, balance, floor):
    by_week = [[] for _ in range(weeks)]
    for day, amount in flows:
        if (week := (day - start).days // 7) < weeks:
            by_week[week].append((day, amount))
    history = [(balance, start)]
    print("| Week of | In | Out | Lowest | Closing |\n|---|--:|--:|--:|--:|")
    for week, moves in enumerate(by_week):
        lowest = balance
        for day, amount in moves:
            balance += amount
            lowest = min(lowest, balance)
            history.append((balance, day))
        received = sum(amount for _, amount in moves if amount > 0)
        paid = -sum(amount for _, amount in moves if amount < 0)
        print(f"| {start + timedelta(weeks=week)} | {received:,.2f} | {paid:,.2f} | {lowest:,.2f} | {balance:,.2f} |")
    lowest, day = min(history)
    print(f"\nLowest balance: {lowest:,.2f} on {day}.")
    if lowest < floor:
        first = next(day for balance, day in history if balance < floor)
        print(f"First below {floor:,.2f} on {first}. Staying above it takes {floor - lowest:,.2f} more.")
    else:
        print(f"Never below {floor:,.2f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--start", type=date.fromisoformat, required=True)
    parser.add_argument("--opening", type=money, required=True, help="the balance as the start day begins")
    parser.add_argument("--floor", type=money, default=Decimal(0), help="the lowest acceptable balance")
    parser.add_argument("--weeks", type=int, default=13)
    parser.add_argument("--late", type=int, default=0, help="days by which every receipt is delayed")
    args = parser.parse_args()
    if not 1 <= args.weeks <= 260 or not 0 <= args.late <= 365:
        parser.error("--weeks must be from 1 to 260, and --late from 0 to 365")
    try:
        flows = read_flows(args.file, args.start, args.start + timedelta(weeks=args.weeks), args.late)
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"{args.file}: {error}")
    report(flows, args.start, args.weeks, args.opening, args.floor)


if __name__ == "__main__":
    main()
