/* The doctor's check of hugepages. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/doctor/checks.h"

#define PAGE_BYTES (2 * MIB)
#define PAGES "/sys/kernel/mm/hugepages/hugepages-2048kB/"

static bool
is_insisted_on(const struct eal_options *eal)
{
	return !eal_is_given(eal, "--no-huge") &&
	       (eal_is_given(eal, "--huge-dir") || eal_is_given(eal, "--legacy-mem") ||
		eal_is_given(eal, "--socket-mem") || eal_is_given(eal, "--in-memory"));
}

/* Those that others are using must stay. */
static void
report_shortage(struct exam *exam, enum exam_grade grade, uint64_t bytes)
{
	uint64_t total = strtoull(exam_read(exam, PAGES "nr_hugepages"), NULL, 10);
	uint64_t free = strtoull(exam_read(exam, PAGES "free_hugepages"), NULL, 10);

	exam_report(exam, grade, "%" PRIu64 " MiB are %s, and %" PRIu64 " MiB are free",
		    bytes / MIB + 1, grade == EXAM_FAULT ? "needed" : "wanted for speed",
		    eal_free_hugepage_bytes() / MIB);
	exam_mend(exam, "echo %" PRIu64 " | sudo tee " PAGES "nr_hugepages",
		  total - least(free, total) + bytes / PAGE_BYTES + 1);
}

void
memory_check_hugepages(struct exam *exam)
{
	const struct eal_options eal = wiring_eal(&exam->wiring, exam->config);
	bool is_refused = eal_is_given(&eal, "--no-huge");
	bool is_needed = exam->needs_hugepages || is_insisted_on(&eal);
	bool has_pci = eal.devices[0].kind == DEVICE_PCI || eal.devices[1].kind == DEVICE_PCI;

	if (!exam->is_planned) {
		exam_report(exam, EXAM_UNCHECKED, "how many the ports need, until they are mended");
	} else if (is_refused && is_needed) {
		exam_report(exam, EXAM_FAULT,
			    "`eal` has --no-huge, and a PCI port without an IOMMU needs them");
		exam_mend_key(exam, "eal");
	} else if (!is_refused && eal_free_hugepage_bytes() >= eal_bytes(&eal)) {
		exam_report(exam, EXAM_OK, "the %" PRIu64 " MiB for packet buffers are free",
			    eal_bytes(&eal) / MIB + 1);
	} else if (is_refused || (!is_needed && !has_pci)) {
		exam_report(exam, EXAM_OK, "these ports do without");
	} else if (exam->is_running || exam->may_be_running) {
		exam_report(exam, EXAM_UNCHECKED,
			    "whether there are enough, as a gateway may be holding them");
	} else {
		report_shortage(exam, is_needed ? EXAM_FAULT : EXAM_WARNING, eal_bytes(&eal));
	}
}
