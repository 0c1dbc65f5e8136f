/* Each rank integrates a part of 4 / (1 + x^2), whose integral from 0 to 1 is pi. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, ranks, length;
    char host[MPI_MAX_PROCESSOR_NAME] = "";
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Get_processor_name(host, &length);

    long strips = argc > 1 ? atol(argv[1]) : 1000000;
    double part = 0, pi = 0;
    for (long strip = rank; strip < strips; strip += ranks) {
        double x = (strip + 0.5) / strips;
        part += 4 / (1 + x * x) / strips;
    }

    char hosts[ranks][sizeof host];
    MPI_Reduce(&part, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Gather(host, sizeof host, MPI_CHAR, hosts, sizeof host, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        for (int each = 0; each < ranks; each++) printf("rank %d ran on %s\n", each, hosts[each]);
        printf("pi is about %.8f\n", pi);
    }
    return MPI_Finalize();
}
