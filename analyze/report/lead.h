/* lead.h: the moment that a summary and a page put first, when the user has chosen none. */
#pragma once

#include "report/report.h"

/* Whether the peak shows something that the report's retained figures do not: much was freed since, or most
 * of what its largest place held. The profile must have rows for the peak. */
bool mt_lead_peak_differs(const struct mt_report *report);

/* The report's own metric, or the peak for a program that freed its memory before it exited. */
enum mt_metric mt_lead_metric(const struct mt_report *report);
