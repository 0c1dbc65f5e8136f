/** Finds the number below a limit whose Collatz sequence is longest. */
public class Collatz {
    public static void main(String[] arguments) {
        long limit = Long.parseLong(arguments[0]);
        long best = 1;
        int most = 0;
        for (long start = 1; start < limit; start++) {
            int steps = 0;
            for (long n = start; n != 1; steps++) {
                n = n % 2 == 0 ? n / 2 : Math.addExact(Math.multiplyExact(n, 3), 1);
            }
            if (steps > most) {
                best = start;
                most = steps;
            }
        }
        System.out.println("Below " + limit + ", " + best + " takes the most steps: " + most + ".");
    }
}
