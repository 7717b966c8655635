; Counts the ways to place n queens on an n by n board, for several n at once.

(define (range from to)
  (if (< to from) '() (cons from (range (+ from 1) to))))

(define (sum numbers)
  (if (null? numbers) 0 (+ (car numbers) (sum (cdr numbers)))))

; Each call's frame holds `clear?`, whose closure holds the frame.
(define (safe? column placed)
  (define (clear? others distance)
    (if (null? others) #t
      (if (= (car others) column) #f
        (if (= (car others) (+ column distance)) #f
          (if (= (car others) (- column distance)) #f
            (clear? (cdr others) (+ distance 1)))))))
  (clear? placed 1))

(define (queens n)
  (define (count placed rows-left)
    (define (from column total)
      (if (< n column) total
        (from (+ column 1)
              (if (safe? column placed)
                (+ total (count (cons column placed) (- rows-left 1)))
                total))))
    (if (= rows-left 0) 1 (from 1 0)))
  ; Starts a goroutine for each column of the first queen.
  (sum (parallel-map (lambda (column) (count (cons column '()) (- n 1))) (range 1 n))))

(parallel-map queens (range 1 8))
