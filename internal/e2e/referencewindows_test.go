package e2e

import (
	"fmt"
	"strings"
	"time"
)

// This file says in SQL which windows a record is in, for TestReference.

// A sqlWindows is a kind of window with its sizes chosen.
type sqlWindows struct {
	options string
	// members is a query of $R, the records. Those have seq, their time "at", and g, which numbers their keys in order.
	// $T is how far time has surely come at the end of the input. It gives a row for each record of each window:
	// seq, g, the bounds ws and we, partial, and closer. Windows come out in the order of closer, we and g.
	members string
	// firsts is a query for the seq of each record that --first passes, where that cannot be told from the members,
	// because a record goes on before later ones have shaped its window.
	firsts string
	// withoutRecords is ws, we and partial of the one row that --agg gives if it has no key and no record, if it gives one.
	withoutRecords string
	// bounds is the kind of the bounds, or 0 if there are none.
	bounds termKind
	// spans says that all keys share the bounds, so that --sort and --top choose among their rows.
	spans bool
	// closes says that partial is worked out, so that --closed and window_partial can be tried.
	closes bool
	// mixed says that a count is combined with a duration.
	mixed bool
	// size and slide are set for spans of time that leave no record out.
	size, slide time.Duration
}

// A windowKind chooses sizes for its kind of window.
type windowKind struct {
	timed bool
	draw  func(q *question) sqlWindows
}

var windowKinds = []windowKind{
	{false, wholeStream},
	{true, func(q *question) sqlWindows {
		return spansOfTime(oneOf(q, [2]int{60, 60}, [2]int{7, 7}, [2]int{20, 20}))
	}},
	{true, func(q *question) sqlWindows {
		return spansOfTime(oneOf(q, [2]int{60, 20}, [2]int{30, 5}, [2]int{120, 60}))
	}},
	{true, func(q *question) sqlWindows {
		return spansOfTime(oneOf(q, [2]int{50, 20}, [2]int{45, 7}, [2]int{61, 60}))
	}},
	{true, func(q *question) sqlWindows { return spansOfTime(oneOf(q, [2]int{20, 60}, [2]int{13, 17})) }},
	{false, countedRecords},
	{true, lastRecordsByTime},
	{true, lastTimeByRecords},
	{true, sessionsByGap},
	{true, rangeOfTime},
}

// atTheEnd is the closer of a window that the end of the input cuts short.
const atTheEnd = "9000000000000000000"

func wholeStream(*question) sqlWindows {
	return sqlWindows{
		spans: true, closes: true, withoutRecords: "0, 0, false",
		members: "select seq, g, 0 ws, 0 we, false partial, 0 closer from $R",
	}
}

func spansOfTime(seconds [2]int) sqlWindows {
	size, slide := time.Duration(seconds[0])*time.Second, time.Duration(seconds[1])*time.Second
	w := sqlWindows{options: fmt.Sprint("--size ", size), bounds: timeKind, spans: true, closes: true}
	if slide != size {
		w.options += fmt.Sprint(" --slide ", slide)
	}
	if slide <= size {
		w.size, w.slide = size, slide
	}
	w.members = fmt.Sprintf(`select seq, g, ws, ws + %[1]d we, ws + %[1]d > $T partial, 0 closer
		from (select *, (at / %[2]d - value) * %[2]d ws from $R, generate_series(0, %[1]d / %[2]d))
		where at < ws + %[1]d`, size, slide)
	return w
}

// countedRecords gives a short window only for records that have been in no other.
func countedRecords(q *question) sqlWindows {
	size := oneOf(q, 1, 4, 10, 25)
	slide := oneOf(q, size, size, 3, 5, 12)
	return sqlWindows{
		options: fmt.Sprintf("--size %d --slide %d", size, slide), bounds: intKind, closes: true,
		firsts: everyNthOfKey(slide),
		members: fmt.Sprintf(`with numbered as (
				select seq, g, row_number() over (partition by g order by seq) - 1 i, count(*) over (partition by g) total from $R),
			placed as (select *, (i / %[2]d - value) * %[2]d ws from numbered, generate_series(0, %[1]d / %[2]d))
			select seq, g, ws, min(ws + %[1]d, total) we, ws + %[1]d > total partial,
				iif(ws + %[1]d > total, %[3]s, max(seq) over (partition by g, ws)) closer
			from placed where ws >= 0 and i < ws + %[1]d and (ws = 0 or ws - %[2]d + %[1]d < total)`, size, slide, atTheEnd),
	}
}

func everyNthOfKey(n int) string {
	return fmt.Sprintf("select seq from (select seq, row_number() over (partition by g order by seq) - 1 i from $R) where i %% %d = 0", n)
}

// numberedByTime numbers the records of each key from 0, and all records by their place in the order of time.
const numberedByTime = `numbered as materialized (
	select seq, g, at, row_number() over (partition by g order by at, seq) - 1 i,
		count(*) over (partition by g) total, row_number() over (order by at, seq) place from $R)`

func lastRecordsByTime(q *question) sqlWindows {
	size, slide := oneOf(q, 1, 5, 40), oneOf(q, 7*time.Second, time.Minute)
	return sqlWindows{
		options: fmt.Sprintf("--size %d --slide %v", size, slide), bounds: intKind, closes: true, mixed: true,
		firsts: fmt.Sprintf("select min(seq) from $R group by g, at / %d", slide),
		members: fmt.Sprintf(`with %[3]s,
			ticks as (select g, (at / %[2]d + 1) * %[2]d tick, max(i) + 1 we from numbered group by 1, 2)
			select seq, ticks.g g, max(0, we - %[1]d) ws, we, tick > $T partial,
				iif(tick > (select max(at) from $R), %[4]s, tick + ticks.g) closer
			from ticks cross join generate_series(1, %[1]d) cross join numbered
			where numbered.g = ticks.g and i = we - value`, size, slide, numberedByTime, atTheEnd),
	}
}

// lastTimeByRecords leaves partial open, since the manual does not say how soon after the lateness such a window closes.
func lastTimeByRecords(q *question) sqlWindows {
	size, slide := oneOf(q, 5*time.Second, 30*time.Second), oneOf(q, 3, 10, 25)
	if q.large {
		slide *= 10
	}
	return sqlWindows{
		options: fmt.Sprintf("--size %v --slide %d", size, slide), bounds: timeKind, mixed: true,
		firsts: everyNthOfKey(slide),
		members: fmt.Sprintf(`with %[3]s,
			ends as (select g, i, at + 1 we, place, (i + 1) %% %[2]d = 0 complete from numbered where complete or i + 1 = total)
			select seq, ends.g g, we - %[1]d ws, we, null partial, iif(complete, ends.place, %[4]s) closer
			from ends join numbered on numbered.g = ends.g and numbered.i <= ends.i and at >= we - %[1]d`,
			size, slide, numberedByTime, atTheEnd),
	}
}

func sessionsByGap(q *question) sqlWindows {
	gap := oneOf(q, time.Second, 5*time.Second, 15*time.Second, time.Minute)
	return sqlWindows{
		options: fmt.Sprint("--gap ", gap), bounds: timeKind, closes: true,
		firsts: fmt.Sprintf(`select seq from (select seq, min(seq) over (
				partition by g order by at range between %[1]d preceding and %[1]d following) earliest from $R)
			where seq = earliest`, gap-1),
		members: fmt.Sprintf(`with marked as (select *, at >= lag(at) over (partition by g order by at, seq) + %[1]d is true opens from $R),
			numbered as (select *, sum(opens) over (partition by g order by at, seq) session from marked)
			select seq, g, min(at) over own ws, max(at) over own + %[1]d we, max(at) over own + %[1]d > $T partial, 0 closer
			from numbered window own as (partition by g, session)`, gap),
	}
}

func rangeOfTime(q *question) sqlWindows {
	from := tableStart.Add(time.Duration(q.IntN(300)) * time.Second).Truncate(5 * time.Second)
	to := from.Add(time.Duration(q.IntN(100)) * 5 * time.Second)
	w := sqlWindows{bounds: timeKind, spans: true, closes: true}
	since, until := "null", "null"
	given := oneOf(q, "since", "until", "since until")
	if strings.Contains(given, "since") {
		since, w.options = fmt.Sprint(from.UnixNano()), "--since "+from.Format(time.RFC3339)
	}
	if strings.Contains(given, "until") {
		until, w.options = fmt.Sprint(to.UnixNano()), w.options+" --until "+to.Format(time.RFC3339)
	}
	fill := strings.NewReplacer("$SINCE", since, "$UNTIL", until).Replace
	w.members = fill(`select seq, g, coalesce($SINCE, min(at) over ()) ws, coalesce($UNTIL, max(at) over ()) we,
		$UNTIL >= $T is true partial, 0 closer from $R where (at < $SINCE or at > $UNTIL) is not true`)
	w.withoutRecords = fill("coalesce($SINCE, $UNTIL), coalesce($UNTIL, $SINCE), $UNTIL >= $T is true")
	return w
}
