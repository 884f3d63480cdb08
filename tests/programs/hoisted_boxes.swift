// A box must outlive every use of its contents, and every deinit barrier in its variable's scope.

final class Noisy {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

// Storing the closure keeps the variables that it captures in boxes.
@inline(never) func call(_ body: @escaping () -> Void) {
    let pending = [body]
    pending[0]()
}

@inline(never) func capturedThenRead() {
    var variable = Noisy("old")
    call { variable = Noisy("new") }
    print("reading", variable.name)
    print("leaving")
}

@inline(never) func capturedThenObserved() -> Bool {
    var variable = Noisy("observed")
    weak var observer = variable
    call { variable = variable }
    return observer != nil
}

capturedThenRead()
print(capturedThenObserved())
