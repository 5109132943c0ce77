# One search by PySR's engine. Arguments: a file of Float32 rows with the target last, its number of columns,
# and the seconds allowed. Prints the CPU and wall seconds, then one equation to a line.
using SymbolicRegression

function search(X, y, seconds)
    options = Options(;
        binary_operators=[+, -, *, /],
        unary_operators=[exp, log, sqrt, square, sin, tanh],
        maxsize=45,
        timeout_in_seconds=seconds,
        seed=0,
        deterministic=true,
        save_to_file=false,
        verbosity=0,
        progress=false,
    )
    return options, equation_search(X, y; options, niterations=10^6, parallelism=:serial)
end

function infix(node, operators)
    node.degree == 0 && return node.constant ? "($(Float64(node.val)))" : "x$(node.feature - 1)"
    left = infix(node.l, operators)
    node.degree == 2 && return "($left $(operators.binops[node.op]) $(infix(node.r, operators)))"
    name = replace(string(operators.unaops[node.op]), "safe_" => "")
    return name == "square" ? "($left**2)" : "$name($left)"
end

cpu_seconds() = ccall(:clock, Clong, ()) / 1e6

table = reshape(reinterpret(Float32, read(ARGS[1])), parse(Int, ARGS[2]), :)
X, y = table[1:(end - 1), :], table[end, :]
few = 1:min(100, length(y))
search(X[:, few], y[few], 1.0)  # so that compiling takes none of the time allowed
cpu, wall = cpu_seconds(), time()
options, hall_of_fame = search(X, y, parse(Float64, ARGS[3]))
println(cpu_seconds() - cpu, " ", time() - wall)
for member in calculate_pareto_frontier(hall_of_fame)
    println(infix(member.tree, options.operators))
end
