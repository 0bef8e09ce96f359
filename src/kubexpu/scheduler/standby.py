"""A replica that does not lead takes no decisions, and so must clear what they would have."""

from kubexpu.placement.jobs.roster import Roster


def tidy(roster: Roster) -> None:
    """The line is made anew from the waiting jobs when the replica takes over."""
    now = roster.clock()
    while job := roster.line.take(now):
        roster.line.remove(job)
    roster.drop_expired_holds(now)
